/// What the description says, and what its copy says instead.
const FAULTS: [(&str, &str); 4] = [
    (r#""fdiv",   op = 0x03"#, r#""fdiv",   op = 0x13"#),
    (r#"does = "fsub(rs1, rs2)""#, r#"does = "fsub(rs2, rs1)""#),
    (r#"emit = "slli(a, trailing_zeros(n))""#, r#"emit = "srli(a, trailing_zeros(n))""#),
    (r#"registers = "fa0..fa7""#, r#"registers = "fa0..fa3 fa5 fa4 fa6 fa7""#),
];

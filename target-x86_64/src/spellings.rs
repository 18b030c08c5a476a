//! Rewrites an instruction of inline assembly as the description spells it: in AT&T's syntax, with a size suffix, and
//! with every part of an address.

const PREFIXES: [(&str, &str); 6] =
    [("lock", "lock"), ("rep", "rep"), ("repe", "rep"), ("repz", "rep"), ("repne", "repne"), ("repnz", "repne")];

/// Mnemonics that have another name, whatever their operands.
const RENAMED: [(&str, &str); 12] = [
    ("cwde", "cwtl"),
    ("cdqe", "cltq"),
    ("cdq", "cltd"),
    ("cqo", "cqto"),
    ("wait", "fwait"),
    ("stosd", "stosl"),
    ("lodsd", "lodsl"),
    ("scasd", "scasl"),
    ("sal", "shl"),
    ("sall", "shll"),
    ("salq", "shlq"),
    ("movsxd", "movslq"),
];

const SIZES: [(&str, char); 4] = [("byte", 'b'), ("word", 'w'), ("dword", 'l'), ("qword", 'q')];
const SHIFTS: [&str; 5] = ["shl", "shr", "sar", "rol", "ror"];

#[derive(Clone)]
enum Operand {
    Register(String),
    Immediate(String),
    /// With the suffix for its size, if the text gives that.
    Memory(String, Option<char>),
    /// A label or a symbol.
    Target(String),
}

/// The instructions that `text` stands for, each as the spellings to try.
pub fn spellings(text: &str, is_intel: bool) -> Vec<Vec<String>> {
    let (word, rest) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
    let word = word.to_ascii_lowercase();
    if let Some(&(_, prefix)) = PREFIXES.iter().find(|own| own.0 == word) {
        let rest = if rest.is_empty() { Vec::new() } else { spellings(rest, is_intel) };
        return [vec![vec![prefix.to_owned()]], rest].concat();
    }
    let mnemonic = RENAMED.iter().find(|own| own.0 == word).map_or(&*word, |own| own.1);
    let is_jump = mnemonic.starts_with('j') || mnemonic.starts_with("call");
    let (mut segment, mut operands) = (None, Vec::new());
    for text in split_operands(rest) {
        let text = take_segment(text, &mut segment);
        operands.push(if is_intel { of_intel(&text, is_jump) } else { of_att(&text) });
    }
    if is_intel {
        operands.reverse();
    }
    if SHIFTS.iter().any(|shift| mnemonic.starts_with(shift)) && operands.len() == 1 {
        operands.insert(0, Operand::Immediate("1".into()));
    }
    let own = if is_jump { jumps(mnemonic, &operands) } else { with_suffixes(mnemonic, &operands) };
    Vec::from_iter(segment.map(|segment: &str| vec![segment.to_owned()]).into_iter().chain([own]))
}

fn split_operands(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = move |letter| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth == 0 && letter == ','
    };
    text.split(parts).map(str::trim).filter(|operand| !operand.is_empty())
}

/// A segment is a prefix, unless the address names no register: such a load has an opcode of its own.
fn take_segment(text: &str, segment: &mut Option<&'static str>) -> String {
    for name in ["fs", "gs"] {
        if let Some((before, after)) = text.split_once(&format!("{name}:"))
            && (after.contains('%') || after.split(|letter: char| !letter.is_alphanumeric()).any(is_register))
        {
            *segment = Some(name);
            return format!("{}{after}", before.trim_end_matches('%'));
        }
    }
    text.to_owned()
}

/// The suffix for the size of a general register.
fn size_of(register: &str) -> Option<char> {
    const WORDS: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
    const BYTES: [&str; 8] = ["al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil"];
    let name = register.trim_start_matches('%').to_ascii_lowercase();
    let numbered = name.strip_prefix('r').map(|rest| rest.trim_end_matches(['b', 'w', 'd']));
    match name.split_at_checked(1)? {
        _ if BYTES.contains(&&*name) => Some('b'),
        _ if WORDS.contains(&&*name) => Some('w'),
        ("e", rest) if WORDS.contains(&rest) => Some('l'),
        ("r", rest) if WORDS.contains(&rest) || rest == "ip" => Some('q'),
        _ if !matches!(numbered?.parse(), Ok(8..=15)) => None,
        _ if name.ends_with('d') => Some('l'),
        _ => Some(name.chars().last().filter(char::is_ascii_alphabetic).unwrap_or('q')),
    }
}

fn is_register(word: &str) -> bool {
    let vector = word.strip_prefix("xmm").or(word.strip_prefix("ymm"));
    word.starts_with('%') || size_of(word).is_some() || vector.is_some_and(|number| number.parse::<u8>().is_ok())
}

fn register(word: &str) -> String {
    format!("%{}", word.trim().trim_start_matches('%'))
}

fn of_att(text: &str) -> Operand {
    let text = text.trim_start_matches('*');
    let address = text.strip_suffix(')').and_then(|rest| rest.rsplit_once('(')).filter(|own| own.1.contains('%'));
    match address {
        _ if text.starts_with("%fs:") || text.starts_with("%gs:") => Operand::Memory(text.into(), None),
        _ if text.starts_with('%') => Operand::Register(text.into()),
        Some((displacement, registers)) => {
            let displacement = if displacement.trim().is_empty() { "0" } else { displacement };
            let scale = if registers.matches(',').count() == 1 { ",1" } else { "" };
            Operand::Memory(format!("{displacement}({registers}{scale})"), None)
        }
        None if text.starts_with('$') && !text.starts_with("${") => Operand::Immediate(text[1..].into()),
        None => Operand::Target(text.into()),
    }
}

/// What the compiler puts in for an operand is in AT&T's syntax here too.
fn of_intel(text: &str, is_jump: bool) -> Operand {
    let sized =
        text.to_ascii_lowercase().find(" ptr").map(|at| (text[..at].to_ascii_lowercase(), text[at + 4..].trim()));
    let size = sized.as_ref().and_then(|(name, _)| SIZES.iter().find(|own| own.0 == name)).map(|own| own.1);
    let text = sized.map_or(text, |own| own.1);
    let inside = text.strip_suffix(']').and_then(|rest| rest.split_once('['));
    match (text.split_once(':'), inside, of_att(text)) {
        (Some((segment, offset)), ..) => {
            Operand::Memory(format!("%{segment}:{}", offset.trim_matches(['[', ']'])), size)
        }
        (_, Some((before, inside)), _) => Operand::Memory(intel_address(&format!("{before}+{inside}")), size),
        (.., Operand::Memory(address, _)) => Operand::Memory(address, size),
        _ if is_register(text) => Operand::Register(register(text)),
        (.., Operand::Target(number)) if !is_jump => Operand::Immediate(number),
        (.., other) => other,
    }
}

/// `displacement(base,index,scale)`, from a sum in any order.
fn intel_address(sum: &str) -> String {
    let (mut displacement, mut plain, mut scaled) = ("0".to_owned(), Vec::new(), Vec::new());
    for term in sum.replace('-', "+-").split('+').map(str::trim).filter(|term| !term.is_empty()) {
        match term.split_once('*').map(|(a, b)| (a.trim(), b.trim())) {
            Some((index, scale)) | Some((scale, index)) if is_register(index) => {
                scaled.push((register(index), scale.to_owned()))
            }
            None if is_register(term) => plain.push(register(term)),
            _ => {
                displacement += &format!("+{}", term.strip_prefix("$$").map_or(term.into(), |rest| format!("${rest}")))
            }
        }
    }
    let mut plain = plain.into_iter();
    let base = plain.next().unwrap_or_default();
    let indices = plain.map(|index| (index, "1".to_owned())).chain(scaled);
    let indices: String = indices.map(|(index, scale)| format!(",{index},{scale}")).collect();
    format!("{displacement}({base}{indices})")
}

fn jumps(mnemonic: &str, operands: &[Operand]) -> Vec<String> {
    let mnemonic = mnemonic.trim_end_matches('q');
    match operands {
        [Operand::Register(to) | Operand::Memory(to, _)] => vec![format!("{mnemonic}q *{to}")],
        [Operand::Target(to) | Operand::Immediate(to)] => {
            let to = to.trim_end_matches("@PLT").trim_end_matches("@plt");
            ["", "{disp32} "].map(|long| format!("{long}{mnemonic} {to}")).into()
        }
        _ => Vec::new(),
    }
}

impl Operand {
    fn size(&self) -> Option<char> {
        match self {
            Operand::Register(name) => size_of(name),
            Operand::Memory(_, size) => *size,
            _ => None,
        }
    }

    /// With a number of `bits` that is written unsigned as the signed one.
    fn spelt(&self, bits: u32) -> String {
        match self {
            Operand::Immediate(text) => {
                let number = text.strip_prefix("0x").map_or(text.parse(), |digits| u64::from_str_radix(digits, 16));
                let negative = number.ok().filter(|number| bits < 64 && number >> (bits - 1) == 1);
                negative.map_or(format!("${text}"), |number| format!("${}", number as i64 - (1 << bits)))
            }
            Operand::Register(text) | Operand::Memory(text, _) | Operand::Target(text) => text.clone(),
        }
    }
}

fn with_suffixes(mnemonic: &str, operands: &[Operand]) -> Vec<String> {
    // The count of a shift says nothing of the size of what is shifted.
    let is_shift = SHIFTS.iter().any(|shift| mnemonic.starts_with(shift));
    let sizes = Vec::from_iter(operands.iter().skip(is_shift.into()).filter_map(Operand::size));
    let mut names = vec![mnemonic.to_owned()];
    match (mnemonic, &sizes[..]) {
        ("movzx" | "movsx", [from, to]) => names.push(format!("{}{from}{to}", &mnemonic[..4])),
        ("movsd" | "cmpsd", _) if operands.is_empty() => names.push(format!("{}l", &mnemonic[..4])),
        ("push" | "pop" | "ret" | "pushf" | "popf", []) => names.push(format!("{mnemonic}q")),
        _ => names.extend(sizes.iter().rev().map(|size| format!("{mnemonic}{size}"))),
    }
    // For a number that fits no `movq`.
    names.extend((mnemonic == "mov" || mnemonic == "movq").then(|| "movabsq".to_owned()));
    let swapped = Vec::from_iter(operands.iter().rev().cloned());
    let commutes = mnemonic.starts_with("xchg") || mnemonic.starts_with("test");
    let orders = [Some(operands), commutes.then_some(&swapped[..])];
    let spell = |name: &String, operands: &[Operand], bits| {
        format!("{name} {}", Vec::from_iter(operands.iter().map(|operand| operand.spelt(bits))).join(", "))
    };
    let mut all = Vec::new();
    for name in &names {
        let bits = [('b', 8), ('w', 16), ('l', 32)].iter().find(|own| name.ends_with(own.0)).map_or(64, |own| own.1);
        for operands in orders.iter().flatten() {
            all.extend([spell(name, operands, 64), spell(name, operands, bits)]);
        }
    }
    all.dedup();
    all
}

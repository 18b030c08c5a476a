//! Random kernels and functions in LLVM's text: any graph of blocks, with branches that all lanes take or only some.

use std::fmt::Write;

pub const ITEMS: u32 = 80;
/// The variables of 32 bits. The first few start the same in all lanes, and change only by each other.
const WORDS: usize = 14;
const UNIFORM: usize = 5;
/// What each work-item writes.
pub const RESULTS: usize = WORDS + 3;
const FUNCTIONS: usize = 3;
/// With the padding, some of the arguments go on the stack.
const PARAMETERS: &str =
    "i32 %depth, i64 %wide, <3 x i16> %short, <24 x i32> %padding, i1 zeroext %flag, double %float, i32 %last";
pub const HEADER: &str = "target triple = \"amdgcn-amd-amdhsa\"\n";

pub struct Generator {
    state: u64,
    text: String,
    names: usize,
    is_kernel: bool,
}

/// The name of each word, then of an `i64`, an `i1`, and how many edges back may still be taken.
type Variables = Vec<String>;
const WIDE: usize = WORDS;
const FLAG: usize = WORDS + 1;
const FUEL: usize = WORDS + 2;

fn type_of(variable: usize) -> &'static str {
    match variable {
        WIDE => "i64",
        FLAG => "i1",
        _ => "i32",
    }
}

/// A module with the kernel `test`, and one with the functions that it calls.
pub fn modules(seed: u64) -> [String; 2] {
    let mut generator = Generator { state: seed, text: HEADER.into(), names: 0, is_kernel: true };
    (0..FUNCTIONS).for_each(|number| generator.line(format_args!("declare hidden i64 @f{number}({PARAMETERS})")));
    generator.kernel();
    let kernel = std::mem::replace(&mut generator.text, HEADER.into());
    generator.is_kernel = false;
    (0..FUNCTIONS).for_each(|number| generator.function(number));
    [kernel, generator.text]
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    fn line(&mut self, line: std::fmt::Arguments) {
        writeln!(self.text, "{line}").unwrap();
    }

    fn value(&mut self, computation: impl std::fmt::Display) -> String {
        self.names += 1;
        let name = format!("%t{}", self.names);
        self.line(format_args!("  {name} = {computation}"));
        name
    }

    fn start(&mut self, uniform: &str, varying: &str) -> Variables {
        self.text += "  %array = alloca [8 x i32], addrspace(5)\n  store <8 x i32> zeroinitializer, ptr addrspace(5) %array, align 4\n";
        self.text += "  %id = call i32 @llvm.amdgcn.workitem.id.x()\n";
        let word = |own: &mut Self, index| {
            let factor = own.below(1 << 30);
            own.value(format_args!("mul i32 {}, {factor}", if index < UNIFORM { uniform } else { varying }))
        };
        (0..WORDS).map(|index| word(self, index)).collect()
    }

    fn kernel(&mut self) {
        self.text += "define amdgpu_kernel void @test(ptr addrspace(1) %out, i32 %seed) {\nentry:\n";
        let mut variables = self.start("%seed", "%id");
        variables.extend(["7", "false", "6"].map(String::from));
        let count = 3 + self.below(14);
        let ends = self.graph(variables, count);
        for (index, name) in ends.iter().enumerate() {
            let wide = if index == WIDE {
                name.clone()
            } else {
                self.value(format_args!("zext {} {name} to i64", type_of(index)))
            };
            let place = self
                .value(format_args!("getelementptr [{RESULTS} x i64], ptr addrspace(1) %out, i32 %id, i32 {index}"));
            self.line(format_args!("  store i64 {wide}, ptr addrspace(1) {place}"));
        }
        self.text += "  ret void\n}\n";
    }

    fn function(&mut self, number: usize) {
        self.line(format_args!("define hidden i64 @f{number}({PARAMETERS}) {{\nentry:"));
        let mut variables = self.start("77", "%last");
        let (lane, bits) =
            (self.value("extractelement <3 x i16> %short, i32 2"), self.value("bitcast double %float to i64"));
        variables[UNIFORM] = self.value(format_args!("sext i16 {lane} to i32"));
        variables[UNIFORM + 1] = self.value("extractelement <24 x i32> %padding, i32 23");
        variables[UNIFORM + 2] = "%id".into();
        variables.extend([self.value(format_args!("add i64 %wide, {bits}")), "%flag".into(), "2".into()]);
        let is_last = self.value("icmp eq i32 %depth, 0");
        self.line(format_args!(
            "  br i1 {is_last}, label %early, label %deeper\nearly:\n  ret i64 {}\ndeeper:",
            variables[WIDE]
        ));
        let count = 1 + self.below(6);
        let ends = self.graph(variables, count);
        let all = ends[..WORDS]
            .iter()
            .fold("0".into(), |all: String, word| self.value(format_args!("xor i32 {all}, {word}")));
        let all = self.value(format_args!("zext i32 {all} to i64"));
        let result = self.value(format_args!("add i64 {all}, {}", ends[WIDE]));
        self.line(format_args!("  ret i64 {result}\n}}"));
    }

    /// Each block may go to any other, and to a later one. A block with one edge to it needs no phis. Leaves the last open.
    fn graph(&mut self, first: Variables, count: usize) -> Variables {
        let targets =
            |own: &mut Self, block: usize| [own.below(count + 1), block + 1 + own.below(2).min(count - block - 1)];
        let edges: Vec<[usize; 2]> = (0..count).map(|block| targets(self, block)).collect();
        self.line(format_args!("  br label %start\nstart:\n  br label %b0"));
        let mut ends: Vec<Variables> = Vec::new();
        let mut texts = vec![std::mem::take(&mut self.text)];
        let sources = |block: usize| Vec::from_iter((0..count).filter(|&from| edges[from].contains(&block)));
        let only_source = |block: usize| {
            Some(sources(block)).filter(|all| block > 0 && all.len() == 1 && all[0] < block).map(|all| all[0])
        };
        for block in 0..=count {
            let named = || {
                (0..=FUEL)
                    .map(|index| {
                        if sources(block).is_empty() && block > 0 {
                            "poison".into()
                        } else {
                            format!("%b{block}v{index}")
                        }
                    })
                    .collect()
            };
            let mut variables: Variables = only_source(block).map_or_else(named, |from| ends[from].clone());
            if let Some(&targets) = edges.get(block) {
                (0..self.below(5)).for_each(|_| self.statement(&mut variables));
                self.branch(&mut variables, block, targets);
            }
            texts.push(std::mem::take(&mut self.text));
            ends.push(variables);
        }
        self.text = texts[0].clone();
        for block in 0..=count {
            self.line(format_args!("b{block}:"));
            for index in
                (0..=FUEL).filter(|_| only_source(block).is_none() && (block == 0 || !sources(block).is_empty()))
            {
                let entering = (block == 0).then(|| format!("[{}, %start]", first[index]));
                let others = sources(block).into_iter().map(|from| format!("[{}, %b{from}]", ends[from][index]));
                let all = Vec::from_iter(entering.into_iter().chain(others)).join(", ");
                self.line(format_args!("  %b{block}v{index} = phi {} {all}", type_of(index)));
            }
            self.text += &texts[block + 1];
        }
        ends.swap_remove(count)
    }

    fn condition(&mut self, variables: &Variables) -> String {
        let (limit, bit) = ([UNIFORM, WORDS][self.below(2)], 1 << self.below(20));
        let word = self.below(limit);
        let masked = self.value(format_args!("and i32 {}, {bit}", variables[word]));
        self.value(format_args!("icmp ne i32 {masked}, 0"))
    }

    fn branch(&mut self, variables: &mut Variables, block: usize, [any, later]: [usize; 2]) {
        if any == later {
            return self.line(format_args!("  br label %b{later}"));
        }
        let mut taken = if self.below(5) == 0 { variables[FLAG].clone() } else { self.condition(variables) };
        if any <= block {
            let has_fuel = self.value(format_args!("icmp sgt i32 {}, 0", variables[FUEL]));
            taken = self.value(format_args!("and i1 {taken}, {has_fuel}"));
            variables[FUEL] = self.value(format_args!("sub i32 {}, 1", variables[FUEL]));
        }
        self.line(format_args!("  br i1 {taken}, label %b{any}, label %b{later}"));
    }

    fn statement(&mut self, variables: &mut Variables) {
        let to = self.below(WORDS);
        let [a, b] = [(); 2].map(|()| variables[self.below(if to < UNIFORM { UNIFORM } else { WORDS })].clone());
        let (wide, flag) = (variables[WIDE].clone(), variables[FLAG].clone());
        match self.below(if to < UNIFORM { 3 } else { 10 }) {
            0 | 1 => {
                let (op, number) = (["add", "sub", "xor", "mul"][self.below(4)], self.below(1 << 30));
                let result = self.value(format_args!("{op} i32 {a}, {b}"));
                variables[to] = self.value(format_args!("add i32 {result}, {number}"));
            }
            2 => variables[FLAG] = self.condition(variables),
            3 => variables[to] = self.value(format_args!("select i1 {flag}, i32 {a}, i32 {b}")),
            4 => {
                let (extended, op) =
                    (self.value(format_args!("sext i32 {a} to i64")), ["add", "mul", "xor"][self.below(3)]);
                variables[WIDE] = self.value(format_args!("{op} i64 {wide}, {extended}"));
            }
            5 => {
                let (odd, op) = (self.value(format_args!("or i32 {a}, 1")), ["udiv", "urem"][self.below(2)]);
                let divisor = self.value(format_args!("zext i32 {odd} to i64"));
                let result = self.value(format_args!("{op} i64 {wide}, {divisor}"));
                variables[to] = self.value(format_args!("trunc i64 {result} to i32"));
            }
            6 | 7 => {
                let [written, read] = [&a, &b].map(|word| {
                    let index = self.value(format_args!("and i32 {word}, 7"));
                    self.value(format_args!("getelementptr i32, ptr addrspace(5) %array, i32 {index}"))
                });
                self.line(format_args!("  store i32 {b}, ptr addrspace(5) {written}"));
                variables[to] = self.value(format_args!("load i32, ptr addrspace(5) {read}"));
            }
            8 => variables[to] = a,
            _ => variables[WIDE] = self.call(&a, &b, &wide, &flag),
        }
    }

    fn call(&mut self, a: &str, b: &str, wide: &str, flag: &str) -> String {
        let [one, other] = [(); 2].map(|()| self.below(FUNCTIONS));
        let callee = if one == other {
            format!("@f{one}")
        } else {
            self.value(format_args!("select i1 {flag}, ptr @f{one}, ptr @f{other}"))
        };
        let depth = if self.is_kernel { "1".into() } else { self.value("sub i32 %depth, 1") };
        let (low, float) =
            (self.value(format_args!("trunc i32 {a} to i16")), self.value(format_args!("sitofp i32 {b} to double")));
        let short = self.value(format_args!("insertelement <3 x i16> zeroinitializer, i16 {low}, i32 2"));
        let padding = self.value(format_args!("insertelement <24 x i32> zeroinitializer, i32 {a}, i32 23"));
        let vectors = format!("<3 x i16> {short}, <24 x i32> {padding}");
        self.value(format_args!(
            "call i64 {callee}(i32 {depth}, i64 {wide}, {vectors}, i1 zeroext {flag}, double {float}, i32 {b})"
        ))
    }
}

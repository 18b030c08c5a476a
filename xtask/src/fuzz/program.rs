//! Random programs that C would not give: odd widths, vectors, irreducible loops and wide signatures.
//!
//! Variables are `alloca`s, for `opt` to promote. So a statement stands alone, and a program is still defined without it.

use super::types::{Ty, int, pick};
use super::values::{MEMORY_BYTES, Writer};
use fastrand::Rng;

const FUNCTIONS: usize = 10;
/// How many edges may lead back in one run of a function.
const FUEL: u32 = 30;

pub struct Piece {
    pub text: String,
    pub is_optional: bool,
}

#[derive(Clone)]
struct Signature {
    parameters: Vec<Ty>,
    result: Ty,
}

struct Generator {
    writer: Writer,
    pieces: Vec<Piece>,
    signatures: Vec<Signature>,
}

pub fn generate(seed: u64, widest: u32) -> Vec<Piece> {
    let (random, declarations) = (Rng::with_seed(seed), Default::default());
    let writer = Writer { random, widest, variables: Vec::new(), declarations, text: String::new(), temporaries: 0 };
    let mut generator = Generator { writer, pieces: Vec::new(), signatures: Vec::new() };
    (0..FUNCTIONS).for_each(|_| generator.function());
    generator.main();
    generator.pieces
}

impl Generator {
    fn line(&mut self, line: impl AsRef<str>) {
        self.writer.text.extend([line.as_ref(), "\n"]);
    }

    fn end_piece(&mut self, is_optional: bool) {
        self.pieces.push(Piece { text: std::mem::take(&mut self.writer.text), is_optional });
    }

    fn optionally(&mut self, write: impl FnOnce(&mut Self)) {
        self.end_piece(false);
        write(self);
        self.end_piece(true);
    }

    fn choose_variables(&mut self) {
        let Writer { random, widest, variables, .. } = &mut self.writer;
        let lengths: &[u32] = if random.u32(..3) == 0 { &[0, 0, 2, 3, 4, 4, 8, 16] } else { &[0] };
        let kinds = Vec::from_iter((0..random.usize(1..7)).map(|_| Ty::random_lane(random, *widest)));
        let kinds = Vec::from_iter(kinds.iter().map(|lane| lane.times(pick(random, lengths).min(512 / lane.bits))));
        *variables = (0..pick(random, &[3, 6, 12, 40])).map(|_| pick(random, &kinds)).collect();
    }

    fn function(&mut self) {
        self.choose_variables();
        let (variables, random) = (self.writer.variables.clone(), &mut self.writer.random);
        let (parameters, result) = (variables[..random.usize(1..=variables.len())].to_vec(), pick(random, &variables));
        let (blocks, statements) = (random.usize(1..12), pick(random, &[2, 3, 6]));
        let list = String::from_iter(parameters.iter().enumerate().map(|(index, ty)| format!(", {ty} %p{index}")));
        self.line(format!("define {result} @f{}(ptr %memory{list}) noinline {{", self.signatures.len()));
        self.line(format!("  %fuel = alloca i32\n  store i32 {FUEL}, ptr %fuel"));
        for (index, ty) in variables.iter().enumerate() {
            let first =
                if index < parameters.len() { format!("%p{index}") } else { ty.constant(&mut self.writer.random) };
            self.line(format!("  %v{index} = alloca {ty}\n  store {ty} {first}, ptr %v{index}"));
        }
        self.line("  br label %b0");
        for block in 0..blocks {
            self.line(format!("b{block}:"));
            (0..self.writer.random.u32(..statements)).for_each(|_| self.optionally(Self::statement));
            self.terminator(block, blocks);
        }
        self.line(format!("b{blocks}:"));
        for (index, &ty) in variables.iter().enumerate() {
            self.optionally(|this| {
                let value = this.writer.emit(format!("load {ty}, ptr %v{index}"));
                this.observe(ty, value);
            });
        }
        let value = self.writer.value(result, 2);
        self.line(format!("  ret {result} {value}\n}}"));
        self.signatures.push(Signature { parameters, result });
    }

    /// An edge may lead anywhere. One that leads back uses fuel.
    fn terminator(&mut self, block: usize, last: usize) {
        let random = &mut self.writer.random;
        let count = pick(random, &[1, 2, 2, 2, 2, 4, 9]);
        let targets = Vec::from_iter((0..count).map(|_| match random.u32(..4) {
            0 => random.usize(..=block),
            1 => random.usize(block + 1..=last),
            _ => block + 1,
        }));
        let label = |index: usize| match targets[index] {
            to if to > block => format!("label %b{to}"),
            _ => format!("label %back{block}.{index}"),
        };
        let branch = match count {
            1 => format!("br {}", label(0)),
            2 => format!("br i1 {}, {}, {}", self.writer.value(int(1), 4), label(0), label(1)),
            _ => {
                let (ty, step) = (int(pick(random, &[8, 12, 32, 64])), pick(random, &[1, 1, 2, 5]));
                let (value, first) = (self.writer.value(ty, 2), self.writer.random.i128(-4..20));
                let masked = self.writer.emit(format!("and {ty} {value}, 15"));
                let subject = self.writer.emit(format!("add {ty} {masked}, {first}"));
                let case = |index: usize| format!(" {ty} {}, {}", first + step * index as i128, label(index));
                format!("switch {ty} {subject}, {} [{} ]", label(0), String::from_iter((1..count).map(case)))
            }
        };
        self.line(format!("  {branch}"));
        for (index, to) in targets.iter().enumerate().filter(|&(_, &to)| to <= block) {
            self.line(format!("back{block}.{index}:"));
            let fuel = self.writer.emit("load i32, ptr %fuel".into());
            let left = self.writer.emit(format!("sub i32 {fuel}, 1"));
            let has_more = self.writer.emit(format!("icmp sgt i32 {left}, 0"));
            self.line(format!(
                "  store i32 {left}, ptr %fuel\n  br i1 {has_more}, label %b{to}, label %b{}",
                block + 1
            ));
        }
    }

    fn statement(&mut self) {
        let index = self.writer.random.usize(..self.writer.variables.len());
        let ty = self.writer.variables[index];
        // Only the first few are called, and those call none, so a run stays short.
        let callees = if self.signatures.len() < 3 { 0 } else { 3 };
        let value = match self.writer.random.usize(..24) {
            callee if callee < callees => {
                let (result, value) = self.call(callee, |writer, ty| writer.value(ty, 0));
                self.writer.convert(result, value, ty)
            }
            3..=5 => self.writer.value(ty, 0),
            _ => self.writer.value(ty, 4),
        };
        if ty.bits.is_multiple_of(8) && self.writer.random.u32(..5) == 0 {
            let (value, address) = (self.writer.without_nans(ty, value), self.writer.address());
            self.line(format!("  store {ty} {value}, ptr {address}, align 1"));
        } else {
            self.line(format!("  store {ty} {value}, ptr %v{index}"));
        }
    }

    fn call(&mut self, callee: usize, argument: fn(&mut Writer, Ty) -> String) -> (Ty, String) {
        let Signature { parameters, result } = self.signatures[callee].clone();
        let list = String::from_iter(parameters.iter().map(|&ty| format!(", {ty} {}", argument(&mut self.writer, ty))));
        (result, self.writer.emit(format!("call {result} @f{callee}(ptr @memory{list})")))
    }

    fn observe(&mut self, ty: Ty, value: String) {
        let (whole, words) = (int(ty.total_bits()), ty.total_bits().div_ceil(64));
        let value = self.writer.without_nans(ty, value);
        let mut bits = self.writer.emit(format!("bitcast {ty} {value} to {whole}"));
        if whole.bits != 64 * words {
            bits = self.writer.emit(format!("zext {whole} {bits} to {}", int(64 * words)));
        }
        self.line(format!(
            "  store {} {bits}, ptr @seen\n  call void @digest(ptr @seen, i32 {words})",
            int(64 * words)
        ));
    }

    fn main(&mut self) {
        let size = 2 * MEMORY_BYTES;
        self.line("define i32 @main() {");
        for callee in (0..FUNCTIONS).flat_map(|callee| [callee; 3]) {
            self.optionally(|this| {
                let (result, value) = this.call(callee, |writer, ty| ty.constant(&mut writer.random));
                this.observe(result, value);
                this.line(format!("  call void @digest(ptr @memory, i32 {})", size / 8));
                let sum = this.writer.emit("load i64, ptr @sum".into());
                this.writer.emit(format!("call i32 (ptr, ...) @printf(ptr @format, i32 {callee}, i64 {sum})"));
            });
        }
        let bytes = String::from_iter((0..size).map(|_| format!("\\{:02x}", self.writer.random.u8(..))));
        self.line(format!("  ret i32 0\n}}\n@memory = global [{size} x i8] c\"{bytes}\", align 16"));
        self.line(String::from_iter(self.writer.declarations.clone()) + include_str!("support.ll"));
        self.end_piece(false);
    }
}

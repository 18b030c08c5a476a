//! The C convention calls the C compiler's code, and is called by it, with random signatures.
//!
//! One C file is compiled twice, by the C compiler and by the front end and the target, and each half calls the other.

use crate::tools::FRAME_BYTES;
use crate::{Bench, Findings, golden};
use backend_core::pipeline::Product;
use fastrand::Rng;
use tdgen::source::Node;

const SIGNATURES: usize = 80;
/// More values than any processor keeps in registers.
const KEPT: usize = 24;
/// What a case leaves in its frame's first byte, beside 0 and the number of a wrong argument.
const WRONG_RESULT: u8 = 100;
const WRONG_KEPT: u8 = 101;

const INTEGERS: &[&str] = &[
    "_Bool",
    "signed char",
    "unsigned char",
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "long long",
    "wide",
];
const FLOATS: &[&str] = &["float", "double", "double", "long double"];
const PROLOGUE: &str = "#include <stdarg.h>
#ifdef __SIZEOF_INT128__
typedef __int128 wide;
#else
typedef long long wide;
#endif
static int wrong;
int OWN(wrong)(void) { int was = wrong; wrong = 0; return was; }
int OTHER(wrong)(void);
static volatile long longs[64];
static volatile double doubles[64];
";

/// A scalar, or a structure of several.
struct Value {
    fields: Vec<(&'static str, String)>,
    is_structure: bool,
    ty: String,
}

struct Signature {
    result: Value,
    arguments: Vec<Value>,
    /// The others match `...`.
    named: usize,
}

impl Value {
    fn new(random: &mut Rng, name: String, floats_in_eight: u8, is_unnamed: bool) -> Value {
        let scalar = |random: &mut Rng| {
            let (integers, floats) = if is_unnamed { (&INTEGERS[5..], &FLOATS[1..]) } else { (INTEGERS, FLOATS) };
            let types = if random.u8(..8) < floats_in_eight { floats } else { integers };
            types[random.usize(..types.len())]
        };
        let (is_structure, is_uniform, first) = (random.u8(..4) == 0, random.bool(), scalar(random));
        let fields = (0..if is_structure { random.usize(1..6) } else { 1 }).map(|index| {
            let ty = if is_uniform || index == 0 { first } else { scalar(random) };
            let spread = if ty == "wide" { " * 0x10001" } else { "" };
            (ty, format!("({ty})((unsigned long long){:#x}){spread}", random.u64(..) >> (u32::from(ty == "wide") * 17)))
        });
        Value { fields: fields.collect(), is_structure, ty: if is_structure { name } else { first.to_owned() } }
    }

    fn members(&self) -> String {
        self.fields.iter().enumerate().map(|(index, (ty, _))| format!(" {ty} f{index};")).collect()
    }

    fn literal(&self) -> String {
        format!("({}){{{}}}", self.ty, Vec::from_iter(self.fields.iter().map(|(_, value)| &**value)).join(", "))
    }

    /// The condition that `variable` holds something else.
    fn differs(&self, variable: &str) -> String {
        let field = |index| if self.is_structure { format!("{variable}.f{index}") } else { variable.to_owned() };
        Vec::from_iter(self.fields.iter().enumerate().map(|(index, (_, value))| format!("{} != {value}", field(index))))
            .join(" || ")
    }

    fn spelt(&self) -> String {
        if self.is_structure { format!("struct {{{} }}", self.members()) } else { self.ty.clone() }
    }
}

impl Signature {
    fn new(random: &mut Rng, number: usize, may_be_variadic: bool) -> Signature {
        let (count, floats) = (random.usize(1..3 + number / 5), [0, 2, 4, 7][random.usize(..4)]);
        let named = if may_be_variadic && random.u8(..4) == 0 { random.usize(1..=count) } else { count };
        let mut value = |index, is_unnamed| Value::new(random, format!("struct s{number}_{index}"), floats, is_unnamed);
        // The last named argument must not be one that `...` would promote.
        let arguments = (0..count).map(|index| value(index, named < count && index + 1 >= named)).collect();
        Signature { arguments, result: value(count, false), named }
    }

    fn parameters(&self, spell: impl Fn(usize, &Value) -> String) -> String {
        let named = self.arguments[..self.named].iter().enumerate().map(|(index, own)| spell(index, own));
        Vec::from_iter(named.chain((self.named < self.arguments.len()).then(|| "...".to_owned()))).join(", ")
    }

    fn source(&self, number: usize) -> String {
        let structures = self.arguments.iter().chain([&self.result]).filter(|own| own.is_structure);
        let structures: String = structures.map(|own| format!("{} {{{} }};\n", own.ty, own.members())).collect();
        let (ty, parameters) = (&self.result.ty, self.parameters(|index, own| format!("{} a{index}", own.ty)));
        let mut body = String::new();
        for (index, own) in self.arguments.iter().enumerate() {
            if index == self.named {
                body += &format!("va_list list; va_start(list, a{});\n", index - 1);
            }
            if index >= self.named {
                body += &format!("{0} a{index} = va_arg(list, {0});\n", own.ty);
            }
            body += &format!("if (!wrong && ({})) wrong = {};\n", own.differs(&format!("a{index}")), index + 1);
        }
        let arguments = Vec::from_iter(self.arguments.iter().map(Value::literal)).join(", ");
        format!(
            "{structures}{ty} OTHER(callee{number})({parameters});
            {ty} OWN(callee{number})({parameters}) {{ {body} return {}; }}
            void OWN(case{number})(unsigned char *frame) {{
                {ty} result = OTHER(callee{number})({arguments});
                frame[0] = OTHER(wrong)();
                if (!frame[0] && ({})) frame[0] = {WRONG_RESULT};
            }}\n",
            self.result.literal(),
            self.result.differs("result")
        )
    }
}

/// A case that keeps many values across a call, whose callee needs as many registers.
fn pressure_source(number: usize) -> String {
    let each = |line: &dyn Fn(usize) -> String| String::from_iter((0..KEPT).map(line));
    let loads = each(&|index| format!("long l{index} = longs[{index}]; double d{index} = doubles[{index}];\n"));
    let stores = each(&|index| format!("longs[{index} + 32] = l{index}; doubles[{index} + 32] = d{index};\n"));
    format!(
        "void OTHER(spoil)(void);
        void OWN(spoil)(void) {{ for (int i = 0; i < {KEPT}; i++) doubles[i] = longs[i] = -1; {loads} {stores} }}
        void OWN(case{number})(unsigned char *frame) {{
            for (int i = 0; i < {KEPT}; i++) doubles[i] = longs[i] = i;
            {loads} OTHER(spoil)(); {stores}
            for (int i = 0; i < {KEPT}; i++) if (doubles[i + 32] != i || longs[i + 32] != i) frame[0] = {WRONG_KEPT};
        }}\n"
    )
}

pub fn check(bench: &Bench) -> Findings {
    let tools = &bench.tools;
    if !tools.can_run() || tools.front_end.is_empty() {
        eprintln!(
            "`[checks]` lacks an emulator, a C compiler or a front end, so there is no code to exchange calls with"
        );
        return Ok(Vec::new());
    }
    let id = bench.target.convention_for(backend_core::ir::Convention::C).map_err(|error| error.to_string())?;
    let described = bench.model.description.section("conventions").map_err(|mistake| mistake.message)?[id.index()];
    let (mut random, may_be_variadic) = (bench.random(), bench.target.convention(id).va_list.is_some());
    let signatures: Vec<_> =
        (0..SIGNATURES).map(|number| Signature::new(&mut random, number, may_be_variadic)).collect();
    let sources = signatures.iter().enumerate().map(|(number, signature)| signature.source(number));
    tools.write("both.c", format!("{PROLOGUE}{}{}", String::from_iter(sources), pressure_source(SIGNATURES)))?;
    let flags = ["-w", "-O1", "-fno-stack-protector", "-c", "both.c", "-o"];
    tools.run(
        &tools.c_compiler,
        &[&flags[..], &["theirs.o", "-DOWN(name)=theirs_##name", "-DOTHER(name)=ours_##name"]].concat(),
    )?;
    tools.run(
        &tools.front_end,
        &[&flags[..], &["ours.bc", "-emit-llvm", "-DOWN(name)=ours_##name", "-DOTHER(name)=theirs_##name"]].concat(),
    )?;

    let names = Vec::from_iter(
        (0..=SIGNATURES).flat_map(|number| ["ours", "theirs"].map(|side| format!("{side}_case{number}"))),
    );
    let runs = Vec::from_iter((0..names.len()).map(|case| (case, &[0; FRAME_BYTES][..])));
    let mut mistakes = Vec::new();
    for optimize in [false, true] {
        let object = golden::compile(bench.target, &tools.read("ours.bc")?, optimize, Product::Object);
        tools.write("ours.o", object.map_err(|error| error.to_string())?)?;
        for (case, outcome) in tools.run_cases(&["ours.o".into(), "theirs.o".into()], &names, &runs)?.iter().enumerate()
        {
            let (convention, signature) = (&described.value, signatures.get(case / 2));
            let (node, what): (_, String) = match (outcome.signal, outcome.frame[0], signature) {
                (0, 0, _) => continue,
                (0, WRONG_RESULT, Some(own)) => {
                    (placement(bench, convention, "results", &own.result), "the result is not where C has it".into())
                }
                (0, wrong, Some(own)) if let Some(argument) = own.arguments.get(usize::from(wrong) - 1) => {
                    match usize::from(wrong) > own.named && case % 2 == 1 {
                        true => (convention.get("va_list"), "an unnamed argument is not where C has it".into()),
                        false => (
                            placement(bench, convention, "arguments", argument),
                            "an argument is not where C has it".into(),
                        ),
                    }
                }
                (_, _, None) => {
                    (convention.get("callee_saved"), "a register does not survive a call as C expects".into())
                }
                (signal, ..) => (None, format!("a call to or from C stopped with signal {signal}")),
            };
            let mistake = node.map_or(described.key.place, |node| node.place).mistake(what);
            let caller = ["compiled code calls C", "C calls compiled code"][case % 2];
            let spelt =
                signature.map(|own| format!(": `{} f({})`", own.result.spelt(), own.parameters(|_, own| own.spelt())));
            let which = Some(outcome.frame[0])
                .filter(|wrong| (1..WRONG_RESULT).contains(wrong))
                .map(|wrong| format!(", argument {wrong}"));
            mistakes.push(mistake.help(format_args!(
                "{caller}{}{}",
                spelt.unwrap_or_default(),
                which.unwrap_or_default()
            )));
        }
    }
    Ok(mistakes)
}

/// The rule in the list at `key` that most likely places `value`: the first with registers that hold its first field.
fn placement<'a>(bench: &Bench, convention: &'a Node, key: &str, value: &Value) -> Option<&'a Node> {
    let is_float = FLOATS.contains(&value.fields[0].0) && bench.model.registers.held_types().any(|ty| ty.kind == "f");
    let rules = convention.get(key)?;
    let mentions =
        |rule: &&Node| rule.text_or("when", "").is_ok_and(|when| when.contains(if is_float { "float" } else { "int" }));
    Some(rules.list().ok()?.iter().find(mentions).unwrap_or(rules))
}

//! The IR as text, for people and for golden files. Values are numbered as they appear; constants are shown in place.

use super::*;
use std::fmt::{Debug, Display, Write};

fn joined<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Each flag that is set, after a space.
fn words<F: bitflags::Flags>(flags: F) -> String {
    flags.iter_names().map(|(name, _)| format!(" {}", name.to_lowercase())).collect()
}

fn word(variant: impl Debug) -> String {
    format!(" {variant:?}").to_lowercase()
}

fn when(holds: bool, text: impl Display) -> String {
    if holds { text.to_string() } else { String::new() }
}

fn offset(bytes: i64) -> String {
    when(bytes != 0, format_args!("{bytes:+}"))
}

fn symbol(module: &Module, id: SymbolId) -> String {
    match module.symbols.get(id.index()).map(|_| module.name(id)) {
        None => "none".into(),
        Some([]) => id.to_string(),
        Some(name) => format!("@{}", name.escape_ascii()),
    }
}

fn address(module: &Module, address: Address) -> String {
    match address {
        Address::Symbol(id) => symbol(module, id),
        Address::Label(function, label) => format!("{}.label{label}", symbol(module, function)),
    }
}

/// All of a module but the bodies of its functions.
pub fn print_module(module: &Module) -> String {
    let mut lines = Vec::new();
    for (key, text) in [("triple", &module.triple), ("layout", &module.data_layout), ("assembly", &module.assembly)] {
        lines.extend((!text.is_empty()).then(|| format!("{key} {text:?}")));
    }
    lines.extend(module.flags.iter().map(|(key, value)| format!("flag {key:?} = {value:?}")));
    lines.extend(module.symbols.ids().map(|id| declaration(module, id)));
    for (key, list) in [("constructor", &module.constructors), ("destructor", &module.destructors)] {
        lines.extend(list.iter().map(|entry| {
            format!(
                "{key} {} {} with {}",
                entry.priority,
                symbol(module, entry.function),
                symbol(module, entry.associated)
            )
        }));
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

fn declaration(module: &Module, id: SymbolId) -> String {
    let own = &module.symbols[id];
    let comdat = module.comdats.get(own.comdat.index()).map(|comdat| {
        format!(" comdat \"{}\"{}", module.names[comdat.name].escape_ascii(), when(!comdat.deduplicates, " kept"))
    });
    let properties = [
        when(own.linkage != Linkage::External, word(own.linkage)),
        when(own.visibility != Visibility::Default, word(own.visibility)),
        when(own.is_dso_local, " dso_local"),
        when(own.is_address_insignificant, " mergeable"),
        when(own.is_retained, " retained"),
        own.thread_local.map(word).unwrap_or_default(),
        when(own.address_space != 0, format_args!(" space {}", own.address_space)),
        when(own.alignment != 0, format_args!(" align {}", own.alignment)),
        when(!own.section.is_empty(), format_args!(" section \"{}\"", module.names[own.section].escape_ascii())),
        comdat.unwrap_or_default(),
    ];
    let contents = match &own.kind {
        SymbolKind::Function(header) => {
            let attributes = module.attributes_of(id).filter(|_| own.is_defined).map(|attributes| {
                attributes
                    .strings
                    .iter()
                    .fold(words(attributes.flags), |text, (key, value)| format!("{text} {key:?}={value:?}"))
            });
            let personality =
                when(header.personality.is_some(), format_args!(" personality {}", symbol(module, header.personality)));
            let (convention, variadic) = (convention(header.convention), when(header.is_variadic, " variadic"));
            format!("function{convention}{variadic}{personality}{}", attributes.unwrap_or_default())
        }
        SymbolKind::Variable(variable) => {
            let mut text =
                format!("{} of {} bytes", if variable.is_constant { "constant" } else { "variable" }, variable.size);
            text +=
                &when(variable.character_bytes != 0, format_args!(" in characters of {}", variable.character_bytes));
            text += &when(!variable.bytes.is_empty(), format_args!(" \"{}\"", variable.bytes.escape_ascii()));
            for field in &variable.references {
                let minus = field.minus.map(|minus| format!("-{}", address(module, minus))).unwrap_or_default();
                let target = address(module, field.target);
                text += &format!(" [{}:{}]={target}{}{minus}", field.offset, field.bytes, offset(field.addend));
            }
            text
        }
        SymbolKind::Alias { target, offset: bytes, .. } => {
            format!("alias of {}{}", symbol(module, *target), offset(*bytes))
        }
        SymbolKind::Indirect { resolver } => format!("chosen by {}", symbol(module, *resolver)),
    };
    format!(
        "{} {}{}: {contents}",
        if own.is_defined { "define" } else { "declare" },
        symbol(module, id),
        properties.concat()
    )
}

fn convention(convention: Convention) -> String {
    when(convention != Convention::C, format_args!(" cc{}", convention.0))
}

pub fn print_function(module: &Module, function: &Function) -> String {
    let mut printer = Printer { module, function, numbers: vec![None; function.insts.len()] };
    printer.number_values();
    let mut text = String::new();
    printer.write(&mut text).expect("a string takes any text");
    text
}

struct Printer<'a> {
    module: &'a Module,
    function: &'a Function,
    numbers: Vec<Option<usize>>,
}

impl<'a> Printer<'a> {
    fn results(&self, inst: &Inst) -> &'a [Argument] {
        if inst.op.has_call() { &self.function.arguments[self.function.calls[inst.call()].results] } else { &[] }
    }

    fn number_values(&mut self) {
        let function = self.function;
        let mut values: Vec<_> =
            function.arguments[function.parameters].iter().map(|parameter| parameter.value).collect();
        for block in function.blocks.ids() {
            values.extend(function.params(block));
            for &value in function.body(block) {
                values.extend((function.ty(value) != Type::VOID).then_some(value));
                values.extend(self.results(&function[value]).iter().map(|result| result.value));
            }
        }
        values.into_iter().enumerate().for_each(|(number, value)| self.numbers[value.index()] = Some(number));
    }

    fn write(&self, out: &mut String) -> std::fmt::Result {
        let function = self.function;
        let parameters =
            joined(function.arguments[function.parameters].iter().map(|parameter| self.received(parameter)));
        let results = when(!function.result_types.is_empty(), format_args!(" -> {}", joined(&function.result_types)));
        writeln!(out, "function {}({parameters}){results} {{", symbol(self.module, function.symbol))?;
        for (local, data) in function.locals.entries() {
            writeln!(out, "  {local}: {} bytes align {}", data.bytes, data.alignment)?;
        }
        for block in function.blocks.ids().filter(|&block| !function.body(block).is_empty()) {
            let params = joined(function.params(block).iter().map(|&param| self.definition(param)));
            writeln!(out, "{block}{}:", when(!params.is_empty(), format_args!("({params})")))?;
            for &value in function.body(block) {
                writeln!(out, "  {}", self.instruction(block, value))?;
            }
        }
        writeln!(out, "}}")
    }

    fn value(&self, value: Value) -> String {
        let function = self.function;
        let Some(inst) = function.insts.get(value.index()) else { return "none".into() };
        match inst.op {
            Op::Const if inst.ty.is_float() => format!("{} {:#x}", inst.ty, inst.ty.zero_extend(inst.bits())),
            Op::Const => format!("{} {}", inst.ty, inst.bits()),
            Op::WideConst => {
                let hex = |lane: &[u8]| lane.iter().rev().map(|byte| format!("{byte:02x}")).collect::<String>();
                format!(
                    "{} <{}>",
                    inst.ty,
                    joined(function.bytes[inst.span()].chunks(inst.ty.lane().bytes() as usize).map(hex))
                )
            }
            Op::Undef => format!("{} undef", inst.ty),
            Op::Symbol => symbol(self.module, inst.symbol()) + &offset(inst.bits()),
            Op::Local => format!("{}{}", inst.local(), offset(inst.bits())),
            Op::Runtime => format!("runtime {}", function.runtime[inst.imm as usize]),
            Op::BlockAddress => format!("&{}", function.labels[inst.imm as usize]),
            _ => self.numbers[value.index()].map_or_else(|| format!("unplaced{value}"), |number| format!("%{number}")),
        }
    }

    fn definition(&self, value: Value) -> String {
        format!("{}: {}", self.value(value), self.function.ty(value))
    }

    fn received(&self, argument: &Argument) -> String {
        self.definition(argument.value) + &passing(argument.passing)
    }

    fn instruction(&self, block: Block, value: Value) -> String {
        let (function, inst) = (self.function, &self.function[value]);
        let mut defined = joined(self.results(inst).iter().map(|result| self.received(result)));
        defined += &when(inst.ty != Type::VOID, self.definition(value));
        let mut text = when(!defined.is_empty(), format_args!("{defined} = ")) + inst.op.info().name;
        text += &(words(inst.promises) + &self.immediate(inst));
        text += &when(
            inst.op.arity() > 0,
            format_args!(" {}", joined(inst.operands().iter().map(|&value| self.value(value)))),
        );
        if inst.op.has_call() {
            text += &self.call(inst);
        }
        if inst.op.effect() == Effect::Ends && !function.edges_of(block).is_empty() {
            text += &format!(" -> {}", joined(function.edges_of(block).iter().map(|edge| self.edge(edge))));
        }
        match inst.op {
            Op::Switch => {
                let case = |case: &Case| format!("{}: {}{}", self.value(case.value), case.edge, weight(case.weight));
                format!("{text} [{}]", joined(function.cases[inst.span()].iter().map(case)))
            }
            Op::BrTable => format!("{text} [{}]", joined(&function.numbers[inst.span()])),
            _ => text,
        }
    }

    fn edge(&self, edge: &Edge) -> String {
        let args = joined(self.function.lists[edge.args].iter().map(|&arg| self.value(arg)));
        format!("{}{}{}", edge.to, when(!args.is_empty(), format_args!("({args})")), weight(edge.weight))
    }

    fn immediate(&self, inst: &Inst) -> String {
        match inst.op {
            Op::Icmp => word(inst.int_condition()),
            Op::Fcmp => words(FloatCondition::from_bits_retain(inst.imm)),
            Op::Shuffle => {
                let lane = |&lane: &u32| if lane == Function::ANY_LANE { "_".into() } else { lane.to_string() };
                format!(" <{}>", joined(self.function.mask(inst).iter().map(lane)))
            }
            op if op.info().has_access => access(op, inst.access()),
            op => when(op.info().has_number, format_args!(" #{}", inst.imm)),
        }
    }

    fn call(&self, inst: &Inst) -> String {
        let (function, call) = (self.function, &self.function.calls[inst.call()]);
        let detail = match inst.op {
            Op::InlineAsm | Op::AsmGoto => {
                let own = &function.assembly[call.detail as usize];
                let flags = when(own.has_side_effects, " side_effects") + &when(own.other_dialect, " other_dialect");
                format!("{flags} {:?} {:?}", own.template, own.constraints)
            }
            Op::LandingPad => {
                let pad = &function.landing_pads[call.detail as usize];
                let clauses = pad.clauses.iter().map(|clause| match clause {
                    Clause::Catch(ty) => format!(" catch {}", symbol(self.module, *ty)),
                    Clause::Filter(types) => {
                        format!(" filter [{}]", joined(types.iter().map(|&ty| symbol(self.module, ty))))
                    }
                });
                return when(pad.is_cleanup, " cleanup") + &clauses.collect::<String>();
            }
            _ => String::new(),
        };
        let sent = |argument: &Argument| self.value(argument.value) + &passing(argument.passing);
        let arguments = joined(function.arguments[call.arguments].iter().map(sent));
        format!("{detail}({arguments}){}{}", convention(call.convention), words(call.flags))
    }
}

fn weight(weight: u32) -> String {
    when(weight != 0, format_args!(" weight {weight}"))
}

fn passing(passing: Passing) -> String {
    words(passing.flags)
        + &when(passing.space != 0, format_args!(" space {}", passing.space))
        + &when(passing.bytes != 0, format_args!(" {} bytes", passing.bytes))
        + &when(passing.alignment != 0, format_args!(" align {}", 1u64 << passing.alignment))
}

fn access(op: Op, access: Access) -> String {
    let mut text = if op == Op::AtomicRmw { word(access.update()) } else { String::new() };
    if matches!(op, Op::AtomicLoad | Op::AtomicStore | Op::AtomicRmw | Op::Cmpxchg | Op::Fence) {
        text += &(word(access.ordering()) + &when(access.scope() != Scope::System, word(access.scope())));
    } else {
        text += &when(access.source_space() != 0, format_args!(" from_space {}", access.source_space()));
    }
    text += &when(access.is_volatile(), " volatile");
    text += &when(access.is_invariant(), " invariant");
    text += &when(access.is_always_inline(), " inline");
    text += &when(access.space() != 0, format_args!(" space {}", access.space()));
    text + &when(op != Op::Fence, format_args!(" align {}", access.alignment()))
}

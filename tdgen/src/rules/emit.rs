//! Compiles what a rule emits. All that can fail, such as whether a number fits its field, is tested before the first
//! instruction is emitted.

use super::mentions;
use super::outline::OperationCall;
use crate::expression::{Call, Environment, Expr, Kind, Language, Pure, Scope, Val, binary};
use crate::ir::Type;
use crate::mistake::{Place, Result};
use crate::model::{Gives, MEMORY, Model, Opcode, Operand, OperandKind, RegisterOperand, Role, choose_variant};
use crate::tables::opcode_constant;
use proc_macro2::{Literal, TokenStream};
use quote::{format_ident, quote};
use std::collections::BTreeSet;

/// Questions about a value that a rule may ask, and whether the answer is a condition rather than a number.
const QUESTIONS: &[(&str, bool)] = &[
    ("is_near", true),
    ("is_volatile", true),
    ("is_sequential", true),
    ("is_invariant", true),
    ("is_scalar", true),
    ("is_local", true),
    ("offset", false),
    ("alignment", false),
    ("space", false),
    ("tls_model", false),
    ("acquires", false),
    ("releases", false),
    ("update", false),
    ("scope", false),
    ("promises", false),
    ("first_index", false),
    ("run_from", false),
];

/// Operands that the selector makes from a value.
const MAKERS: &[&str] = &["pool", "without_offset", "table_of"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Values become virtual registers, and each instruction defines new ones.
    Selection,
    /// Registers are given, and assigned to by name.
    Sequence,
}

pub struct Emitter<'a> {
    pub model: &'a Model<'a>,
    scope: Scope<'a>,
    stage: Stage,
    tests: TokenStream,
    actions: TokenStream,
    /// Whether some test can fail.
    pub may_fail: bool,
    /// The types whose constants the code uses.
    pub types: BTreeSet<Type>,
    pub calls: Vec<OperationCall>,
    pub opcodes: Vec<usize>,
    /// The features that it needs.
    pub features: u64,
    /// How many results the root has, if it is an intrinsic.
    pub results: usize,
    names: usize,
    /// For the first result of an instruction, by its code, the second.
    seconds: Vec<(String, Val)>,
    /// The variables for the values that have been given registers.
    held: Vec<proc_macro2::Ident>,
}

pub fn reg(unit: usize) -> TokenStream {
    let unit = Literal::usize_unsuffixed(unit);
    quote!(Reg(#unit))
}

pub fn class_id(class: usize) -> TokenStream {
    let class = Literal::usize_unsuffixed(class);
    quote!(ClassId(#class))
}

/// Whether `value` is known only once something has been emitted.
fn is_late(value: &Val) -> bool {
    mentions(&value.rust(), &|name| name.strip_prefix("made").is_some_and(|rest| rest.parse::<u32>().is_ok()))
}

impl<'a> Emitter<'a> {
    pub fn new(model: &'a Model<'a>, environment: &Environment, stage: Stage) -> Self {
        let (scope, types) = (Scope::new(&model.definitions, environment), BTreeSet::new());
        let (calls, opcodes) = Default::default();
        Emitter {
            model,
            scope,
            stage,
            calls,
            opcodes,
            tests: quote!(),
            actions: quote!(),
            may_fail: false,
            types,
            features: 0,
            results: 0,
            names: 0,
            seconds: Vec::new(),
            held: Vec::new(),
        }
    }

    /// The tests alone, then `success`.
    pub fn tests_then(&self, success: TokenStream) -> TokenStream {
        let tests = &self.tests;
        if self.may_fail { quote!('rule: { #tests #success }) } else { quote!(#tests #success) }
    }

    /// The whole rule, which returns `result` if it applies.
    pub fn code(&self, result: TokenStream) -> TokenStream {
        let actions = &self.actions;
        self.tests_then(quote!(#actions return #result;))
    }

    pub fn emits_nothing(&self) -> bool {
        self.actions.is_empty()
    }

    pub fn guard(&mut self, condition: Val, place: Place) -> Result<()> {
        match condition {
            Val::Truth(true) => {}
            Val::Truth(false) => return Err(place.mismatch("this never holds")),
            _ if is_late(&condition) => return Err(place.mistake("this is not known until something is emitted")),
            _ => {
                let condition = condition.rust();
                self.tests.extend(quote!(if !(#condition) { break 'rule; }));
                self.may_fail = true;
            }
        }
        Ok(())
    }

    /// The root is an intrinsic with so many results.
    pub fn expect_results(&mut self, count: usize, place: Place) -> Result<()> {
        self.results = count;
        self.guard(Val::Bool(quote!(cx.has_results(v, #count))), place)
    }

    /// Gives the first of an intrinsic's results, and defines the others.
    fn several_results(&mut self, results: &[Expr]) -> Result<Val> {
        let first = self.evaluate(&results[0])?;
        for (index, result) in results.iter().enumerate().skip(1) {
            let Val::Operand(register, Some(_)) = self.evaluate(result)? else {
                return Err(result.place.mistake("expected an instruction"));
            };
            let to = self.act(quote!(cx.other_result(v, #index)));
            self.actions.extend(quote!(cx.finish(#to.vreg(), #register);));
        }
        Ok(first)
    }

    pub fn require(&mut self, condition: &Expr) -> Result<()> {
        let value = self.condition(condition)?;
        self.guard(value, condition.place)
    }

    pub fn need_features(&mut self, mask: u64, place: Place) -> Result<()> {
        self.features |= mask;
        let features = self.features_in_code();
        self.guard(if mask == 0 { Val::Truth(true) } else { Val::Bool(quote!(#features & #mask == #mask)) }, place)
    }

    /// Keeps a number or a condition in a variable.
    pub fn name(&mut self, value: Val) -> Val {
        if value.is_known() || !matches!(value, Val::Number(_) | Val::Bool(_)) {
            return value;
        }
        let code = value.rust();
        if is_late(&value) {
            return value.held_by(self.act(code));
        }
        self.names += 1;
        let name = format_ident!("n{}", self.names);
        self.tests.extend(quote!(let #name = #code;));
        value.held_by(quote!(#name))
    }

    /// Runs `code` once the tests have passed, and keeps its result.
    fn act(&mut self, code: TokenStream) -> TokenStream {
        self.names += 1;
        let name = format_ident!("made{}", self.names);
        self.actions.extend(quote!(let #name = #code;));
        quote!(#name)
    }

    /// Runs the statements of `body`. An instruction that the last one names defines `result`, which has that type.
    pub fn body(&mut self, body: &Expr, result: Option<Type>) -> Result<Val> {
        let (last, before) = body.statements().split_last().expect("a block is never empty");
        before.iter().try_for_each(|statement| self.statement(statement).map(drop))?;
        match &last.kind {
            Kind::If(condition, then, None) => self.require(condition).and_then(|()| self.body(then, result)),
            Kind::Tuple(results) if self.results > 1 => self.several_results(results),
            Kind::Call(call) if result.is_some() && self.model.opcodes_named(&call.name).is_some() => {
                let number = self.find_opcode(call)?;
                self.instruction(number, call, result)
            }
            _ => self.statement(last),
        }
    }

    fn statement(&mut self, statement: &Expr) -> Result<Val> {
        match &statement.kind {
            Kind::Let(name, value) => {
                let value = self.evaluate(value)?;
                let value = self.name(value);
                self.scope.bind(name, value);
                Ok(Val::Nothing)
            }
            Kind::Assign(targets, value) if self.stage == Stage::Sequence => {
                let Kind::Call(call) = &value.kind else { return Err(value.place.mistake("expected an instruction")) };
                let targets =
                    if let Kind::Tuple(targets) = &targets.kind { &targets[..] } else { &[(**targets).clone()] };
                self.assignment(call, targets)
            }
            _ => self.evaluate(statement),
        }
    }

    fn find_opcode(&self, call: &Call) -> Result<usize> {
        let unknown = || call.place.unknown("opcode", &call.name, self.model.opcode_names());
        let variants = self.model.opcodes_named(&call.name).ok_or_else(unknown)?;
        choose_variant(variants, (&call.name, &call.types, call.place), &self.scope.environment)
    }

    /// Selects the opcode `number` for the arguments of `call`, and gives its first result.
    pub fn instruction(&mut self, number: usize, call: &Call, result: Option<Type>) -> Result<Val> {
        let opcode = &self.model.opcodes[number];
        let inputs = self.inputs(opcode, call)?;
        self.opcodes.push(number);
        let (mut defs, mut given) = (Vec::new(), Val::Nothing);
        for operand in opcode.operands.iter().filter(|operand| operand.is_def()) {
            let register = operand.register().expect("a definition is a register");
            let (class, is_first) = (class_id(register.class), operand.is_result() && matches!(given, Val::Nothing));
            let vreg = match result.filter(|_| is_first) {
                Some(_) if self.model.has_waves() => self.act(quote!(cx.result(result))),
                Some(ty) => {
                    self.check_class(self.model.registers.need_holder(ty, call.place)?.0, register, call.place)?;
                    self.act(quote!(cx.result(result)))
                }
                None if result.is_some() && operand.is_result() && defs.len() < self.results => {
                    let index = defs.len();
                    self.act(quote!(cx.other_result(v, #index)))
                }
                None => self.act(quote!(cx.temporary(#class))),
            };
            if is_first {
                given = Val::Operand(vreg.clone(), Some(register.class));
            } else if operand.is_result() {
                self.seconds.push((given.rust().to_string(), Val::Operand(vreg.clone(), Some(register.class))));
            }
            defs.push(quote!(#vreg.as_def()));
        }
        if result.is_some() && matches!(given, Val::Nothing) {
            return Err(call.place.mistake(format_args!("`{}` has no result", opcode.name)));
        }
        let operands = [defs, inputs].concat();
        self.emit(number, |opcode| {
            let (constant, pairs) = (opcode_constant(opcode), opcode.operands.iter().zip(&operands));
            let operands = Vec::from_iter(pairs.map(|(own, code)| constrained(opcode, own.register(), code)));
            match opcode.operands.iter().position(|own| own.register().is_none() && own.may_be_memory) {
                Some(at) => {
                    let (before, address, after) = (&operands[..at], &operands[at], &operands[at + 1..]);
                    quote!(cx.emit_addressed(#constant, &[#(#before),*], &#address, &[#(#after),*]);)
                }
                None => quote!(cx.emit(#constant, [#(#operands),*]);),
            }
        });
        Ok(given)
    }

    /// Adds the `code` for an opcode, or for its recoding where the features allow that.
    fn emit(&mut self, number: usize, code: impl Fn(&Opcode) -> TokenStream) {
        let (opcode, features) = (&self.model.opcodes[number], self.features_in_code());
        let (own, other) = (code(opcode), |distance| code(&self.model.opcodes[number + distance]));
        let recoded = opcode.recoded.map(|(distance, needs)| (other(distance), needs));
        self.actions.extend(match recoded {
            Some((other, needs)) => quote!(if #features & #needs == #needs { #other } else { #own }),
            None => own,
        });
    }

    fn features_in_code(&self) -> TokenStream {
        if self.stage == Stage::Selection { quote!(cx.features) } else { quote!(out.features) }
    }

    /// `targets = call`, in a sequence.
    fn assignment(&mut self, call: &Call, targets: &[Expr]) -> Result<Val> {
        let number = self.find_opcode(call)?;
        let opcode = &self.model.opcodes[number];
        let defs = &opcode.operands[..opcode.operands.len() - opcode.inputs().len()];
        if defs.len() != targets.len() {
            let mistake = call.place.mistake(format_args!("`{}` writes {} registers", opcode.name, defs.len()));
            return Err(mistake.help("name them: `to = ..`, or `(a, b) = ..`"));
        }
        let inputs = self.inputs(opcode, call)?;
        let defs = defs.iter().zip(targets).map(|(operand, target)| {
            let value = self.evaluate(target)?;
            let code = self.register(value, operand.register().expect("a definition is a register"), target.place)?;
            Ok(quote!(#code.as_def()))
        });
        let defs = defs.collect::<Result<Vec<_>>>()?;
        self.emit(number, |opcode| {
            let constant = opcode_constant(opcode);
            quote!(out.emit(#constant, &[#(#defs,)* #(#inputs),*]);)
        });
        Ok(Val::Nothing)
    }

    fn inputs(&mut self, opcode: &Opcode, call: &Call) -> Result<Vec<TokenStream>> {
        self.need_features(opcode.needs, call.place)?;
        let mut numbers = Pure::new(&self.model.definitions, &opcode.environment);
        let mut inputs = Vec::new();
        for (operand, arg) in opcode.inputs().iter().zip(call.takes(opcode.inputs().len())?) {
            let value = self.evaluate(arg)?;
            inputs.push(self.input(operand, value, arg.place, &mut numbers.0)?);
        }
        if let Some(requires) = &opcode.requires {
            self.guard(numbers.condition(requires)?, call.place)?;
        }
        Ok(inputs)
    }

    fn input(&mut self, operand: &Operand, value: Val, place: Place, numbers: &mut Scope) -> Result<TokenStream> {
        match (&operand.kind, value) {
            (
                OperandKind::Register(RegisterOperand { source: Some(_), .. }),
                number @ (Val::Const(_) | Val::Number(_)),
            ) => {
                let code = number.rust();
                Ok(quote!(Operand::number(#code)))
            }
            (OperandKind::Register(RegisterOperand { source: Some(_), .. }), Val::Operand(code, _))
                if self.stage == Stage::Sequence =>
            {
                self.guard(Val::Bool(quote!((#code.is_register() || #code.kind == Kind::Number))), place)?;
                Ok(quote!(#code.as_base()))
            }
            (OperandKind::Register(register), value) => self.register(value, register, place),
            (OperandKind::Number(ty), value) => {
                let number = self.as_number(value, place)?;
                let number = self.name(number);
                if !is_late(&number) {
                    let too_large = |_| place.mismatch(format_args!("this does not fit `{}`", ty.name));
                    self.guard(ty.fits(self.model, &number)?, place).map_err(too_large)?;
                }
                let code = number.rust();
                numbers.bind(&operand.name, number);
                Ok(quote!(Operand::number(#code)))
            }
            (_, address @ Val::Value(..)) if operand.may_be_memory => {
                let (args, value) = (vec![OperationCall::argument(&address)], address.rust());
                self.calls.push(OperationCall { name: MEMORY.into(), place, args });
                Ok(self.act(quote!({ operation_memory(cx, #value); cx.take_address() })))
            }
            _ if operand.may_be_memory => {
                Err(place.mistake("expected a value of the pattern").help("or name a mode after the opcode"))
            }
            (_, Val::Value(value, _)) => Ok(self.act(quote!(cx.address(#value)))),
            (kind, Val::Operand(code, None)) => {
                if self.stage == Stage::Sequence && matches!(kind, OperandKind::Address(_)) {
                    self.guard(Val::Bool(quote!(!#code.is_register())), place)?;
                }
                Ok(code)
            }
            (_, number) => {
                self.as_number(number, place).map(|number| number.rust()).map(|code| quote!(Operand::number(#code)))
            }
        }
    }

    fn register(&mut self, value: Val, register: &RegisterOperand, place: Place) -> Result<TokenStream> {
        match value {
            Val::Value(value, _) if self.model.has_waves() && register.role == Role::Base => {
                Ok(self.act(quote!(cx.base(#value))))
            }
            other if self.model.has_waves() && self.stage == Stage::Selection => self.any_operand(other, place),
            Val::Value(value, ty) => {
                let unknown =
                    || place.mistake("the type of this is not known").help("give it in the pattern: `a::<i32>`");
                self.check_class(self.model.registers.need_holder(ty.ok_or_else(unknown)?, place)?.0, register, place)?;
                Ok(self.act(match (&register.role, register.zero.map(reg)) {
                    (Role::Base, _) => quote!(cx.base(#value)),
                    (_, Some(zero)) => quote!(cx.register_or_zero(#value, #zero)),
                    _ => quote!(cx.register(#value)),
                }))
            }
            Val::Operand(code, Some(class)) => self.check_class(class, register, place).map(|()| code),
            Val::Operand(code, None) if self.stage == Stage::Sequence && register.role != Role::Base => {
                self.guard(Val::Bool(quote!(#code.is_register())), place)?;
                Ok(quote!(#code.as_use()))
            }
            Val::Operand(code, None) if self.stage == Stage::Sequence => Ok(quote!(#code.as_base())),
            Val::Operand(code, None) => Ok(code),
            _ => Err(place.mistake("expected a register")),
        }
    }

    /// With waves, an operand is given its bank after selection. An address is made before all else, as that may change
    /// a status register.
    fn any_operand(&mut self, value: Val, place: Place) -> Result<TokenStream> {
        Ok(match value {
            Val::Value(value, _) => {
                let name = format_ident!("held_{}", value.to_string());
                if !self.held.contains(&name) {
                    self.actions = {
                        let actions = &self.actions;
                        quote!(let #name = cx.register(#value); #actions)
                    };
                    self.held.push(name.clone());
                }
                quote!(#name)
            }
            Val::Operand(code, _) => code,
            other => {
                let number = self.as_number(other, place)?.rust();
                quote!(Operand::number(#number))
            }
        })
    }

    /// What only the rules of a machine with waves may call.
    fn wave_call(&mut self, call: &Call) -> Result<Option<Val>> {
        let operand =
            |own: &mut Self, expr: &Expr| own.evaluate(expr).and_then(|value| own.any_operand(value, expr.place));
        let code = match call.name.as_str() {
            "lo" | "hi" => {
                let (whole, first) = (operand(self, &call.takes(1)?[0])?, u8::from(call.name == "hi"));
                quote!(#whole.part(#first, 1))
            }
            "pair" => {
                let (low, high) = (operand(self, &call.takes(2)?[0])?, operand(self, &call.args[1])?);
                self.act(quote!(cx.pair(#low, #high)))
            }
            "words" => {
                let whole = operand(self, &call.takes(3)?[0])?;
                let (first, width) = (self.constant(&call.args[1])? as u8, self.constant(&call.args[2])? as u8);
                quote!(#whole.part(#first, #width))
            }
            "is_sole" => {
                let value = self.value(&call.takes(1)?[0])?;
                return Ok(Some(Val::Bool(quote!(cx.is_sole(#value)))));
            }
            "modified" => {
                let (plain, modifiers) = (operand(self, &call.takes(2)?[0])?, self.constant(&call.args[1])? as u8);
                quote!(#plain.modified(#modifiers))
            }
            "second" => {
                let first = operand(self, &call.takes(1)?[0])?.to_string();
                let second = self.seconds.iter().find(|own| own.0 == first).map(|own| own.1.clone());
                return second.map(Some).ok_or_else(|| call.place.mistake("this instruction has no second result"));
            }
            "is_within" => {
                let (value, bits) = (self.value(&call.takes(2)?[0])?, self.number(&call.args[1])?.rust());
                return Ok(Some(Val::Bool(quote!(cx.is_within(#value, #bits)))));
            }
            "info" => {
                let (name, declared) =
                    (call.takes(1)?[0].as_name()?, self.model.description.need("simt")?.words_at("info")?);
                let unknown = || call.place.unknown("info", name, declared.iter().map(|word| &word.text));
                let index = declared.iter().position(|word| word.text == name).ok_or_else(unknown)?;
                return Ok(Some(Val::Number(quote!(cx.info(#index)))));
            }
            _ => return Ok(None),
        };
        Ok(Some(Val::Operand(code, None)))
    }

    /// Classes of one bank are views of the same registers, so an instruction may read one as another.
    fn check_class(&self, class: usize, wanted: &RegisterOperand, place: Place) -> Result<()> {
        let registers = &self.model.registers;
        if registers.bank_of(class) == registers.bank_of(wanted.class) || wanted.source.is_some() {
            return Ok(());
        }
        let name = |class| registers.classes.get_index(class).map(|(name, _)| name.as_str()).unwrap_or_default();
        Err(place.mismatch(format_args!("this is in class `{}`, not `{}`", name(class), name(wanted.class))))
    }

    fn value(&mut self, expr: &Expr) -> Result<TokenStream> {
        match self.evaluate(expr)? {
            Val::Value(value, _) => Ok(value),
            _ => Err(expr.place.mistake("expected a value of the pattern")),
        }
    }

    fn selection_call(&mut self, call: &Call) -> Result<Option<Val>> {
        let (name, method) = (call.name.as_str(), format_ident!("{}", call.name));
        if let Some(operation) = self.model.operations.get(name) {
            let args = call.takes(operation.takes_value.len())?.iter().zip(&operation.takes_value);
            let args =
                args.map(|(arg, &is_value)| if is_value { self.value(arg) } else { Ok(self.number(arg)?.rust()) });
            let (args, function) = (args.collect::<Result<Vec<_>>>()?, format_ident!("operation_{name}"));
            let passed = |arg: &Expr| OperationCall::argument(self.scope.variable(arg.as_name().ok()?)?);
            let passed = call.args.iter().map(passed).collect();
            self.calls.push(OperationCall { name: name.to_owned(), place: call.place, args: passed });
            let result = self.act(quote!(#function(cx, #(#args),*)));
            return Ok(Some(match operation.gives {
                Gives::Nothing => Val::Nothing,
                Gives::Number => Val::Number(result),
                Gives::Register(class) => Val::Operand(result, Some(class)),
            }));
        }
        if self.model.opcodes_named(name).is_some() {
            return self.instruction(self.find_opcode(call)?, call, None).map(Some);
        }
        if let Some(&(_, is_condition)) = QUESTIONS.iter().find(|(own, _)| *own == name) {
            let value = self.value(&call.takes(1)?[0])?;
            let code = quote!(cx.#method(#value));
            return Ok(Some(if is_condition { Val::Bool(code) } else { Val::Number(code) }));
        }
        Ok(Some(match name {
            _ if MAKERS.contains(&name) => {
                let value = self.value(&call.takes(1)?[0])?;
                Val::Operand(self.act(quote!(cx.#method(#value))), None)
            }
            "repeated" => {
                let (word, bytes) = (self.number(&call.takes(2)?[0])?.rust(), self.constant(&call.args[1])? as usize);
                Val::Operand(self.act(quote!(cx.repeated(#word, #bytes))), None)
            }
            "is_shuffle" => {
                let [shuffle, Expr { kind: Kind::Closure(index, lane), .. }] = call.takes(2)? else {
                    return Err(call.place.mistake("expected `is_shuffle(it, |i| lane)`"));
                };
                let shuffle = self.value(shuffle)?;
                self.scope.bind(index, Val::Number(quote!(index)));
                let lane = self.number(lane).map(|lane| lane.rust());
                self.scope.variables.pop();
                let lane = lane?;
                Val::Bool(quote!(cx.is_shuffle(#shuffle, &|index| #lane)))
            }
            "lane" | "word" => {
                let (value, index) = (self.value(&call.takes(2)?[0])?, self.number(&call.args[1])?.rust());
                Val::Number(quote!(cx.#method(#value, #index)))
            }
            "edge" => {
                let index = self.constant(&call.takes(1)?[0])? as u32;
                Val::Operand(quote!(Operand::edge(#index)), None)
            }
            _ if self.model.has_waves() => return self.wave_call(call),
            _ => return Ok(None),
        }))
    }

    fn sequence_call(&mut self, call: &Call) -> Result<Option<Val>> {
        if self.model.opcodes_named(&call.name).is_some() {
            return self.assignment(call, &[]).map(Some);
        }
        if call.name == "hi" && self.model.has_waves() {
            let pair = self.evaluate(&call.takes(1)?[0])?.rust();
            return Ok(Some(Val::Operand(quote!(Operand::physical(Reg(#pair.reg.0 + 1))), None)));
        }
        let mut named = self.model.sequences.iter().filter(|sequence| sequence.name == call.name).peekable();
        if named.peek().is_none() {
            return Ok(None);
        }
        let variants = named.map(|sequence| (sequence, &sequence.environment));
        let sequence = choose_variant(variants, (&call.name, &call.types, call.place), &self.scope.environment)?;
        let args = call.takes(sequence.parameters.len())?.iter().map(|arg| match self.evaluate(arg)? {
            Val::Operand(code, _) => Ok(code),
            other => {
                self.as_number(other, arg.place).map(|number| number.rust()).map(|code| quote!(Operand::number(#code)))
            }
        });
        let (args, function) = (args.collect::<Result<Vec<_>>>()?, sequence.function());
        self.actions.extend(quote!(if !#function(out, &[#(#args),*]) { out.insts.truncate(start); break 'rule; }));
        self.may_fail = true;
        Ok(Some(Val::Nothing))
    }
}

fn constrained(opcode: &Opcode, register: Option<&RegisterOperand>, code: &TokenStream) -> TokenStream {
    let Some(register) = register else { return code.clone() };
    let fixed = register.fixed.map(reg).map(|reg| quote!(.fixed(#reg)));
    let tied = opcode.tie(&register.role).map(|def| quote!(.tied(#def)));
    let early = matches!(register.role, Role::Early | Role::Temp).then(|| quote!(.early()));
    quote!(#code #fixed #tied #early)
}

impl<'a> Language<'a> for Emitter<'a> {
    fn scope(&mut self) -> &mut Scope<'a> {
        &mut self.scope
    }

    fn own_call(&mut self, call: &Call) -> Result<Option<Val>> {
        if self.stage == Stage::Selection { self.selection_call(call) } else { self.sequence_call(call) }
    }

    fn own_name(&mut self, name: &str) -> Option<Val> {
        if self.stage == Stage::Selection && ["pic", "large", "optimizing"].contains(&name) {
            let method = format_ident!("is_{name}");
            return Some(Val::Bool(quote!(cx.#method())));
        }
        if let Some(bit) =
            self.model.features.iter().position(|own| own == name).filter(|_| self.stage == Stage::Sequence)
        {
            return Some(Val::Bool(quote!((out.features >> #bit & 1 != 0))));
        }
        let unit = reg(self.model.registers.units.get_index_of(name)?);
        Some(Val::Operand(quote!(Operand::physical(#unit)), None))
    }

    fn own_callables(&self) -> Vec<String> {
        let own = QUESTIONS.iter().map(|(name, _)| *name).chain(MAKERS.iter().copied()).map(String::from);
        let sequences = self.model.sequences.iter().map(|sequence| &sequence.name);
        self.model.opcode_names().chain(self.model.operations.keys()).chain(sequences).cloned().chain(own).collect()
    }

    fn operand_as_number(&mut self, code: &TokenStream) -> Option<Val> {
        let is_number = binary("==", &Val::Number(quote!(#code.kind)), &Val::Number(quote!(Kind::Number)))?;
        (self.stage == Stage::Sequence).then(|| self.guard(is_number, Place::default()).ok())??;
        Some(Val::Number(quote!(#code.value)))
    }
}

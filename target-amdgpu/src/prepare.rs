//! Makes a function's inputs plain: each is a parameter in its register, and a kernel's arguments are loads.

use crate::arguments::{self, Layout};
use crate::inputs::{Input, item_dimensions};
use crate::names::{FEATURE_flat_scratch, FEATURE_gfx11, REG_s0, REG_v0};
use backend_core::ids::Span;
use backend_core::ir::{
    Access, Argument, Attributes, Block, Build, Call, CallFlags, Function, Inst, IntCondition, Op, Type, Value,
    without_type_suffixes,
};
use backend_core::simt::{redefine, rewrite_blocks};
use backend_core::target::{Reg, Simt};
use backend_core::{Context, Error, Result};

/// gfx1100 misplaces the registers that follow fewer user registers than make this many in all.
const LEAST_PRELOADED: u16 = 16;
/// The registers that a buffer resource takes.
const SCRATCH_RESOURCE: u16 = 4;
const ITEM_BITS: u32 = 10;

struct Preparer<'a, 'cx> {
    cx: &'a Context<'cx>,
    simt: &'a Simt,
    attributes: Option<&'a Attributes>,
    /// By input; none for one that the function does without.
    inputs: [Value; Input::ALL.len()],
    is_needed: [bool; Input::ALL.len()],
    /// How many of the ids are in their register.
    dimensions: u32,
    /// The size of a kernel's work-groups, if it has only one.
    group_size: Option<[u32; 3]>,
}

pub fn prepare(cx: &mut Context, ir: &mut Function) -> Result<()> {
    let (simt, attributes) = (crate::simt(cx.target), cx.module.attributes_of(ir.symbol));
    note_modes(cx, simt, attributes, ir)?;
    let group_size = arguments::required_group_size(ir);
    let (inputs, is_needed) = ([Value::NONE; _], [false; _]);
    let mut preparer = Preparer { cx, simt, attributes, inputs, is_needed, dimensions: 0, group_size };
    preparer.find_needs(ir);
    let body = ir.begin_block(Block::ENTRY);
    if ir.kernel.is_some() {
        preparer.receive_launch(ir)?
    } else {
        preparer.receive_call(ir)
    }
    body.range().for_each(|position| ir.append(ir.order[position]));
    rewrite_blocks(ir, |ir, value| preparer.visit(ir, value))
}

fn note_modes(cx: &Context, simt: &Simt, attributes: Option<&Attributes>, ir: &mut Function) -> Result<()> {
    let get = |key| attributes.and_then(|own| own.get(key));
    let other_width = format!("+wavefrontsize{}", 96 - simt.limit("lanes"));
    if [get("target-features").unwrap_or_default(), &cx.options.features].iter().any(|list| list.contains(&other_width))
    {
        return Err(Error::unsupported(format_args!("`{other_width}` on this processor")));
    }
    simt.note(&mut ir.info, "interleaves_scratch", (cx.features & FEATURE_flat_scratch == 0).into());
    let flushes = |mode: Option<&str>| {
        mode.is_some_and(|mode| mode.starts_with("preserve-sign") || mode.starts_with("positive-zero"))
    };
    let general = get("denormal-fp-math");
    simt.note(&mut ir.info, "flushes_doubles", flushes(general).into());
    simt.note(&mut ir.info, "flushes_singles", flushes(get("denormal-fp-math-f32").or(general)).into());
    let high = get("amdgpu-32bit-address-high-bits").and_then(|text| match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    });
    simt.note(&mut ir.info, "high_address_bits", high.unwrap_or(0).into());
    Ok(())
}

impl<'a> Preparer<'a, '_> {
    /// Its name without `llvm.amdgcn.` and the type suffixes.
    fn intrinsic(&self, ir: &Function, inst: &Inst) -> String {
        let name = ir.callee_name(self.cx.module, inst);
        without_type_suffixes(&name).strip_prefix("llvm.amdgcn.").unwrap_or_default().to_owned()
    }

    fn callee_attributes(&self, ir: &Function, call: &Inst) -> Option<&'a Attributes> {
        let callee = &ir[call.args[0]];
        (callee.op == Op::Symbol).then(|| self.cx.module.attributes_of(callee.symbol())).flatten()
    }

    fn find_needs(&mut self, ir: &Function) {
        for inst in ir.blocks.ids().flat_map(|block| ir.body(block)).map(|&value| &ir[value]) {
            if inst.op == Op::Intrinsic
                && let Some((input, dimension)) = Input::read_by(&self.intrinsic(ir, inst))
            {
                self.is_needed[input as usize] = true;
                self.dimensions = self.dimensions.max(dimension + 1);
            } else if inst.op == Op::Call && ir[inst.args[0]].op != Op::Runtime {
                let callee = self.callee_attributes(ir, inst);
                for input in Input::ALL {
                    self.is_needed[input as usize] |= input.is_wanted_by(callee) && input.is_wanted_by(self.attributes);
                }
                self.dimensions = self.dimensions.max(item_dimensions(callee).min(item_dimensions(self.attributes)));
            }
        }
    }

    fn receive(&mut self, ir: &mut Function, input: Input, register: Reg) -> Argument {
        self.inputs[input as usize] = ir.new_param(Block::ENTRY, input.ty());
        let first = if input == Input::ItemIds { REG_v0 } else { REG_s0 };
        self.simt.note(&mut ir.info, input.name(), i64::from(register.0 - first.0) + 1);
        Argument::in_register(self.inputs[input as usize], register)
    }

    fn receive_call(&mut self, ir: &mut Function) {
        let mut parameters = ir.arguments[ir.parameters].to_vec();
        for input in Input::ALL {
            if let Some(register) = input.register_in_calls().filter(|_| self.is_needed[input as usize]) {
                parameters.push(self.receive(ir, input, register));
            }
        }
        ir.parameters = Span::push(&mut ir.arguments, parameters);
        self.dimensions = 3;
    }

    fn receive_launch(&mut self, ir: &mut Function) -> Result<()> {
        let has_implicit =
            self.is_needed[Input::ImplicitPointer as usize] || Input::ImplicitPointer.is_wanted_by(self.attributes);
        let layout = arguments::lay_out(self.simt, self.attributes, ir, has_implicit)?;
        self.is_needed[Input::ArgumentPointer as usize] |= layout.bytes > 0;
        let is_buffered = self.cx.features & FEATURE_flat_scratch == 0;
        let (is_needed, mut parameters, mut next) =
            (self.is_needed, Vec::new(), if is_buffered { SCRATCH_RESOURCE } else { 0 });
        let needed = |inputs: &'static [Input]| inputs.iter().copied().filter(move |&input| is_needed[input as usize]);
        for input in needed(&Input::ALL[..Input::GroupIdX as usize]) {
            parameters.push(self.receive(ir, input, Reg(REG_s0.0 + next)));
            next += 2;
        }
        if is_buffered {
            self.simt.note(&mut ir.info, "flat_scratch_start", i64::from(next) + 1);
            next += 2;
        }
        let group_ids = needed(&[Input::GroupIdX, Input::GroupIdY, Input::GroupIdZ]);
        if self.cx.features & FEATURE_gfx11 != 0 {
            next = LEAST_PRELOADED - group_ids.clone().count() as u16;
        }
        self.simt.note(&mut ir.info, "user_registers", next.into());
        if is_buffered {
            self.simt.note(&mut ir.info, "wave_offset", i64::from(next) + group_ids.clone().count() as i64 + 1);
        }
        group_ids
            .zip(next..)
            .for_each(|(input, number)| parameters.push(self.receive(ir, input, Reg(REG_s0.0 + number))));
        parameters.extend(needed(&[Input::ItemIds]).map(|input| self.receive(ir, input, REG_v0)));
        // There, each dimension's id has a register of its own.
        for dimension in (1..self.dimensions).filter(|_| is_buffered && is_needed[Input::ItemIds as usize]) {
            let (id, count) =
                (ir.new_param(Block::ENTRY, Type::I32), ir.constant(Type::I32, (dimension * ITEM_BITS).into()));
            parameters.push(Argument::in_register(id, Reg(REG_v0.0 + dimension as u16)));
            let raised = ir.shl(id, count);
            self.inputs[Input::ItemIds as usize] = ir.or(raised, self.inputs[Input::ItemIds as usize]);
        }
        self.simt.note(&mut ir.info, "item_dimensions", self.dimensions.into());
        self.load_arguments(ir, &layout);
        ir.parameters = Span::push(&mut ir.arguments, parameters);
        Ok(())
    }

    fn load_arguments(&mut self, ir: &mut Function, layout: &Layout) {
        let base = self.inputs[Input::ArgumentPointer as usize];
        for (index, &offset) in ir.parameters.range().zip(&layout.offsets) {
            let Argument { value, passing } = ir.arguments[index];
            let address = offset_by(ir, base, offset.into());
            let how = Access::aligned(16).at_offset(offset.into()).in_space(arguments::CONSTANT_SPACE).invariant(true);
            let loaded = if passing.bytes > 0 { address } else { ir.load(ir.ty(value), how, address) };
            redefine(ir, value, loaded);
        }
        if self.is_needed[Input::ImplicitPointer as usize] {
            self.inputs[Input::ImplicitPointer as usize] = offset_by(ir, base, layout.implicit_offset.into());
        }
    }

    fn visit(&mut self, ir: &mut Function, value: Value) -> Result<()> {
        let inst = ir[value];
        let replacement = match inst.op {
            Op::Intrinsic => {
                self.expand_intrinsic(ir, &inst).map(|new| (ir.arguments[ir.calls[inst.call()].results][0].value, new))
            }
            Op::Call if ir[inst.args[0]].op == Op::Runtime => return split_float(self.cx, ir, &inst),
            Op::Call => {
                self.pass_inputs(ir, &inst);
                None
            }
            Op::Load => self.load_within_word(ir, &inst).map(|new| (value, new)),
            _ => None,
        };
        match replacement {
            Some((old, new)) => redefine(ir, old, new),
            None => ir.append(value),
        }
        Ok(())
    }

    fn pass_inputs(&self, ir: &mut Function, call: &Inst) {
        let (callee, mut arguments) =
            (self.callee_attributes(ir, call), ir.arguments[ir.calls[call.call()].arguments].to_vec());
        for (input, value) in
            Input::ALL.into_iter().zip(self.inputs).filter(|own| own.1.is_some() && own.0.is_wanted_by(callee))
        {
            arguments.extend(input.register_in_calls().map(|register| Argument::in_register(value, register)));
        }
        ir.calls[call.call()].arguments = Span::push(&mut ir.arguments, arguments);
        if ir[call.args[0]].op != Op::Symbol {
            self.simt.note(&mut ir.info, "calls_unknown", 1);
        }
    }

    fn expand_intrinsic(&self, ir: &mut Function, inst: &Inst) -> Option<Value> {
        let (name, call) = (self.intrinsic(ir, inst), ir.calls[inst.call()]);
        let ty = ir.ty(ir.arguments[call.results].first()?.value);
        let (arguments, result) = (&ir.arguments[call.arguments], ty);
        match (Input::read_by(&name), name.as_str(), arguments, result) {
            (Some((input, _)), ..) if input.ty() != ty => None,
            (Some((Input::ItemIds, dimension)), ..) => Some(self.item_id(ir, dimension)),
            (Some((input, _)), ..) => Some(self.inputs[input as usize]).filter(|value| value.is_some()),
            (_, "wavefrontsize", [], Type::I32) => Some(ir.constant(ty, self.simt.limit("lanes").into())),
            (_, "is.shared" | "is.private", &[Argument { value, .. }], Type::I1) if ir.ty(value) == Type::I64 => {
                let space = if name == "is.shared" { self.simt.shared_space } else { self.simt.stack_space };
                let (zero, count) = (ir.constant(Type::I32, 0), ir.constant(Type::I64, 32));
                let start = ir.cast_space(Type::I64, crate::expand::NOT_NULL | u32::from(space), zero);
                let [own, wanted] = [value, start].map(|address| {
                    let high = ir.lshr(address, count);
                    ir.trunc(Type::I32, high)
                });
                Some(ir.icmp(IntCondition::Eq, own, wanted))
            }
            _ => None,
        }
    }

    /// It is masked even where nothing is above it, to show how small it is.
    fn item_id(&self, ir: &mut Function, dimension: u32) -> Value {
        if self.group_size.is_some_and(|size| size[dimension as usize] == 1) {
            return ir.constant(Type::I32, 0);
        }
        let (all, count) =
            (self.inputs[Input::ItemIds as usize], ir.constant(Type::I32, (dimension * ITEM_BITS).into()));
        let (lowered, mask) =
            (if dimension == 0 { all } else { ir.lshr(all, count) }, ir.constant(Type::I32, (1 << ITEM_BITS) - 1));
        ir.and(lowered, mask)
    }

    /// The scalar unit loads only whole words. What a launch points to is aligned, and is padded to those.
    fn load_within_word(&self, ir: &mut Function, load: &Inst) -> Option<Value> {
        if load.ty.bits() > 16 || load.ty.is_vector() || load.access().is_volatile() {
            return None;
        }
        let (mut base, mut offset) = (ir.original(load.args[0]), 0i64);
        while ir[base].op == Op::Add
            && let Some(more) = ir.as_const(ir[base].args[1])
        {
            (base, offset) = (ir.original(ir[base].args[0]), offset.wrapping_add(more));
        }
        if !self.inputs.contains(&base) || offset.rem_euclid(4) + i64::from(load.ty.bytes()) > 4 {
            return None;
        }
        let (address, count) = (offset_by(ir, base, offset & !3), ir.constant(Type::I32, 8 * (offset & 3)));
        let word = ir.load(Type::I32, Access::aligned(4).in_space(arguments::CONSTANT_SPACE).invariant(true), address);
        let lowered = if offset & 3 == 0 { word } else { ir.lshr(word, count) };
        let bits = ir.trunc(load.ty.as_int(), lowered);
        Some(if load.ty.is_float() { ir.bitcast(load.ty, bits) } else { bits })
    }
}

fn offset_by(ir: &mut Function, base: Value, offset: i64) -> Value {
    let amount = ir.constant(Type::I64, offset);
    if offset == 0 { base } else { ir.add(base, amount) }
}

/// Does what C's `frexp` does, which is all that there is of a runtime library.
fn split_float(cx: &Context, ir: &mut Function, inst: &Inst) -> Result<()> {
    let (name, call) = (ir.callee_name(cx.module, inst), ir.calls[inst.call()]);
    let ("frexp" | "frexpf", &[float, cell], &[result]) =
        (&*name, &ir.arguments[call.arguments], &ir.arguments[call.results])
    else {
        return Err(Error::unsupported(format_args!("what needs `{name}`, as there is no runtime library")));
    };
    let [fraction, exponent] = [("llvm.amdgcn.frexp.mant", ir.ty(float.value)), ("llvm.amdgcn.frexp.exp", Type::I32)]
        .map(|(name, ty)| {
            let (callee, id) = (ir.runtime_address(Type::I64, name), ir.calls.next_id());
            let value = ir.new_result(id, ty);
            let [arguments, results] = [float.value, value].map(|own| Span::push(&mut ir.arguments, [own.into()]));
            ir.calls.push(Call {
                arguments,
                results,
                flags: CallFlags::READ_NONE | CallFlags::READ_ONLY,
                ..Call::default()
            });
            ir.build(Inst::new(Op::Intrinsic, Type::VOID, [callee]).with_imm(id.0));
            value
        });
    ir.store(Access::aligned(4).in_space(cell.passing.space), exponent, cell.value);
    redefine(ir, result.value, fraction);
    Ok(())
}

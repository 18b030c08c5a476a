//! What is done to a function before it is legalized.

use super::{SharedMemory, addresses, redefine, rewrite_blocks};
use crate::ids::Span;
use crate::ir::{Block, Build, CallFlags, Edge, Function, Inst, IntCondition, Op, SymbolKind, Type, Value};
use crate::target::Simt;
use crate::{Context, Error, Result};

pub fn prepare(cx: &mut Context, simt: &Simt, shared: &SharedMemory, ir: &mut Function) -> Result<()> {
    let SymbolKind::Function(header) = cx.module.symbols[ir.symbol].kind else { return Ok(()) };
    let is_entry = cx.target.convention(cx.target.convention_for(header.convention)?).is_entry;
    if header.is_variadic {
        return Err(Error::unsupported("a variadic function"));
    }
    ir.info.resize(simt.info.len(), 0);
    simt.note(&mut ir.info, "is_entry", is_entry.into());
    simt.note(&mut ir.info, "returns_void", ir.result_types.is_empty().into());
    shared.place(simt, cx.module, ir, is_entry)?;
    (simt.passes.prepare)(cx, ir)?;
    super::words::pass_in_words(ir);
    if !is_entry {
        align_locals(cx.target.frame.alignment, ir);
    }
    rewrite_blocks(ir, |ir, value| {
        let inst = ir[value];
        match inst.op {
            Op::Alloca => return Err(Error::unsupported("an `alloca` whose size or number is not fixed")),
            Op::Invoke
            | Op::LandingPad
            | Op::IndirectBr
            | Op::AsmGoto
            | Op::InlineAsm
            | Op::StackSave
            | Op::StackRestore
            | Op::FrameAddress
            | Op::ReturnAddress => {
                return Err(Error::unsupported(format_args!("`{}`", inst.op.info().name)));
            }
            Op::Call if ir.calls[inst.call()].flags.intersects(CallFlags::VARIADIC | CallFlags::MUST_TAIL) => {
                return Err(Error::unsupported("a variadic or `musttail` call"));
            }
            Op::Call => {
                ir.calls[inst.call()].flags -= CallFlags::MAY_TAIL;
                if ir[inst.args[0]].op.is_constant() { ir.append(value) } else { call_each_callee(ir, value) }
            }
            _ => ir.append(value),
        }
        Ok(())
    })?;
    if cx.optimize {
        addresses::expose_offsets(cx, ir);
    }
    Ok(())
}

/// The stack pointer is never realigned, so a local that asks for more gets room to be aligned within.
fn align_locals(most: u32, ir: &mut Function) {
    let is_overaligned =
        |ir: &Function, value: Value| ir[value].op == Op::Local && ir.locals[ir[value].local()].alignment > most;
    let addresses: Vec<Value> = ir.insts.ids().filter(|&value| is_overaligned(ir, value)).collect();
    if addresses.is_empty() {
        return;
    }
    let body = ir.begin_block(Block::ENTRY);
    for value in addresses {
        let inst = ir[value];
        let alignment = i64::from(ir.locals[inst.local()].alignment);
        let raised = ir.local_address(inst.ty, inst.local(), alignment - i64::from(most));
        let (mask, offset) = (ir.constant(inst.ty, -alignment), ir.constant(inst.ty, inst.bits()));
        let start = ir.and(raised, mask);
        let address = ir.add(start, offset);
        redefine(ir, value, address);
    }
    body.range().for_each(|position| ir.append(ir.order[position]));
    for local in ir.locals.iter_mut().filter(|local| local.alignment > most) {
        (local.bytes, local.alignment) = (local.bytes + u64::from(local.alignment - most), most);
    }
}

/// Lanes may have different callees. Each turn of a loop calls the first active lane's, for all the lanes that have it.
fn call_each_callee(ir: &mut Function, call: Value) {
    let [header, calling, joined, done] = [(); 4].map(|()| ir.new_block());
    let end = |ir: &mut Function, inst: Inst, edges: &[(Block, &[Value])]| {
        ir.build(inst);
        let edge = |&(to, args): &(Block, &[Value])| Edge {
            args: Span::push(&mut ir.lists, args.iter().copied()),
            ..Edge::to(to)
        };
        let edges: Vec<Edge> = edges.iter().map(edge).collect();
        ir.set_edges(edges);
    };
    let (jump, callee, id) = (Inst::new(Op::Jump, Type::VOID, []), ir[call].args[0], ir[call].call());
    let results = ir.calls[id].results;
    let originals: Vec<Value> = ir.arguments[results].iter().map(|result| result.value).collect();
    let anything: Vec<Value> = originals.iter().map(|&result| ir.undef(ir.ty(result))).collect();
    end(ir, jump, &[(header, &[])]);

    ir.begin_block(header);
    let first = ir.first_lane(callee);
    let is_served = ir.icmp(IntCondition::Eq, first, callee);
    let branch = Inst::new(Op::Br, Type::VOID, [is_served]);
    end(ir, branch, &[(calling, &[]), (joined, &anything)]);

    ir.begin_block(calling);
    let received: Vec<Value> = originals.iter().map(|&result| ir.new_result(id, ir.ty(result))).collect();
    ir.arguments[results].iter_mut().zip(&received).for_each(|(result, &value)| result.value = value);
    ir[call].args[0] = first;
    ir.append(call);
    end(ir, jump, &[(joined, &received)]);

    ir.begin_block(joined);
    originals.iter().for_each(|&result| ir[result] = Inst { block: joined, ..Inst::new(Op::Param, ir.ty(result), []) });
    ir.blocks[joined].params = Span::push(&mut ir.lists, originals);
    end(ir, branch, &[(done, &[]), (header, &[])]);
    ir.begin_block(done);
}

//! Shrink-wrapping: the frame exists only in the blocks that one block dominates, so that early exits pay nothing.
//!
//! The allocator freely uses callee-saved registers outside those blocks. There they are renamed to registers that the
//! caller gives up, with copies where the frame begins and ends. Mostly the new name is that of the argument which the
//! register was copied from, so the copy only moves.

use super::geometry::Geometry;
use super::liveness::{Liveness, Mask, accesses, bit, bits, mask};
use super::usage::{Usage, is_marker};
use crate::Context;
use crate::graph::{Dominators, Graph, Loops};
use crate::ids::{IdVec, Span};
use crate::machine::{Block, BlockData, Edge, FrameFlags, Function, Inst, Kind, Operand, OperandFlags, VReg};
use crate::stats::Counter;
use crate::target::{Opcode, OpcodeFlags, Reg, Target};

/// The most blocks outside the frame that it may be left for. Each takes an epilogue.
const MOST_EXITS: usize = 3;
/// How many regions are tried, each larger than the one before.
const ATTEMPTS: usize = 4;
/// A prologue for a deeper frame may need the scratch register.
const SHALLOW: i64 = 1024;

/// Where the frame exists.
#[derive(Default)]
pub struct Region {
    /// The block that opens with the prologue; none without a frame.
    pub start: Block,
    /// Empty if it is the whole function.
    holds: IdVec<Block, bool>,
}

impl Region {
    pub fn whole() -> Region {
        Region { start: Block::ENTRY, holds: IdVec::default() }
    }

    /// Whether an epilogue goes before the terminator of `block`. The blocks that were added last are those that leave.
    #[inline]
    pub fn ends_in(&self, block: Block, returns: bool) -> bool {
        match self.start {
            Block::NONE => false,
            Block::ENTRY => returns,
            _ => self.holds.get(block.index()).is_none_or(|&holds| holds && returns),
        }
    }
}

/// What is known of a saved register outside the region.
#[derive(Clone, Copy, Default)]
struct Renaming {
    conflicts: Mask,
    /// The registers that it is copied to or from.
    partners: Mask,
    /// A value that it holds, of the largest class.
    vreg: VReg,
    new: Reg,
}

#[derive(Default)]
pub struct Wrapper {
    region: Region,
    graph: Graph,
    dominators: Dominators,
    loops: Loops,
    liveness: Liveness,
    /// The units that the prologue saves.
    saved: Mask,
    needy: Vec<Block>,
    exits: Vec<Block>,
    is_seen: IdVec<Block, bool>,
    work: Vec<Block>,
    /// By unit.
    renamings: Vec<Renaming>,
}

impl Wrapper {
    pub fn shrink_wrap(
        &mut self,
        cx: &mut Context,
        function: &mut Function,
        geometry: &Geometry,
        usage: &mut Usage,
    ) -> &Region {
        self.region.start = if geometry.has_frame(cx.target) { Block::ENTRY } else { Block::NONE };
        let may_move = cx.optimize
            && self.region.start.is_some()
            && cx.target.units.len() <= Mask::BITS as usize
            && !function.frame.flags.intersects(FrameFlags::ALWAYS_FRAMED | FrameFlags::RETURNS_TWICE);
        if may_move
            && let Some((start, renamed)) = self.choose(cx, function, geometry)
            && cx.apply(Counter::ShrinkWrap)
        {
            cx.stats.add(Counter::RenameUnframed, renamed.count_ones().into());
            bits(renamed).for_each(|unit| usage.written.insert(self.renamings[unit].new));
            self.enclose(function, start, renamed);
        }
        &self.region
    }

    /// The block to start the frame in, and the saved registers that are renamed for it.
    fn choose(&mut self, cx: &Context, function: &Function, geometry: &Geometry) -> Option<(Block, Mask)> {
        let target = cx.target;
        self.saved = geometry.saves.iter().flat_map(|save| save.registers()).fold(0, |all, reg| all | bit(reg));
        self.find_needy(target, function)?;
        self.graph.compute(function);
        self.dominators.compute(&self.graph);
        self.loops.compute(&self.graph, &self.dominators);
        let mut start = self.needy.iter().copied().reduce(|a, b| self.dominators.common(a, b)).unwrap_or(Block::NONE);
        if start == Block::ENTRY {
            return None;
        }
        self.liveness.compute(target, function, &self.graph);
        // Without calls or slots, the frame is only there for the registers.
        let mut kept = if start.is_some() && cx.is_enabled(Counter::RenameUnframed) { 0 } else { self.saved };
        for _ in 0..ATTEMPTS {
            start = self.widen(target, function, start, kept)?;
            if !self.find_exits(function, start) {
                start = self.dominators.parent(start);
                continue;
            }
            match self.rename(target, function, start) {
                Ok(renamed) => {
                    return self.pays(target, function, geometry, start, renamed).then_some((start, renamed));
                }
                Err(stuck) => kept |= stuck,
            }
        }
        None
    }

    /// Lists the blocks that cannot do without the frame; none if the entry is one.
    fn find_needy(&mut self, target: &Target, function: &Function) -> Option<()> {
        let shape = &target.frame;
        let pinned = bit(shape.stack_pointer) | bit(shape.frame_pointer) & self.saved & mask(&function.frame.reserved);
        let mut is_exposed = function.frame.flags.contains(FrameFlags::DYNAMIC);
        self.needy.clear();
        for &block in &function.layout {
            let mut is_needy = false;
            for &inst in function.body(block).iter().filter(|inst| !is_marker(inst)) {
                let flags = target.opcode(inst.opcode).flags;
                let returns = flags.contains(OpcodeFlags::RETURNS);
                let needs = |operand: &Operand| match operand.kind {
                    Kind::Slot => true,
                    Kind::Clobbers => !returns,
                    Kind::Use | Kind::Def if bit(operand.reg) & (self.saved | pinned) != 0 => {
                        let is_free = function
                            .vregs
                            .get(operand.id as usize)
                            .is_some_and(|&class| target.class(class).width == 1);
                        !(is_free && !operand.flags.contains(OperandFlags::FIXED)
                            || returns && operand.reg == shape.return_address)
                    }
                    _ => false,
                };
                is_exposed |= inst.opcode == Opcode::SLOT_ADDRESS;
                is_needy = is_needy
                    || matches!(inst.opcode, Opcode::STACK_SAVE | Opcode::STACK_RESTORE)
                    || (flags.contains(OpcodeFlags::CALLS) && !returns)
                    || function.operands_of(inst).iter().any(needs);
            }
            if is_needy {
                self.needy.push(Some(block).filter(|&block| block != Block::ENTRY)?);
            }
        }
        if is_exposed {
            // Once the address of a local is in a register, any access may be to the frame.
            let touches = OpcodeFlags::LOADS | OpcodeFlags::STORES | OpcodeFlags::HAS_EFFECT;
            let accesses_memory =
                |inst: &Inst| !is_marker(inst) && target.opcode(inst.opcode).flags.intersects(touches);
            self.work.clone_from(&self.needy);
            self.reach(function);
            let later = function.layout.iter().filter(|&&block| self.is_seen[block]);
            self.needy.extend(later.filter(|&&block| function.body(block).iter().any(accesses_memory)));
        }
        Some(())
    }

    /// Marks as seen the blocks that one edge or more lead to from those in `work`.
    fn reach(&mut self, function: &Function) {
        self.is_seen.reset(function.blocks.len(), false);
        while let Some(block) = self.work.pop() {
            let next = function.edges_of(block).iter().map(|edge| edge.to);
            self.work.extend(next.filter(|&next| !std::mem::replace(&mut self.is_seen[next], true)));
        }
    }

    /// The nearest block in no loop that dominates `start` and each use of the `kept` registers, unless it is the entry.
    fn widen(&self, target: &Target, function: &Function, mut start: Block, kept: Mask) -> Option<Block> {
        for &block in self.graph.order.iter().filter(|_| kept != 0) {
            let uses = |&inst: &Inst| {
                let (read, written) = accesses(target, function, inst);
                let returns = target.opcode(inst.opcode).flags.contains(OpcodeFlags::RETURNS);
                (if returns { read & !bit(target.frame.return_address) } else { read | written }) & kept != 0
            };
            if !(start.is_some() && self.dominators.dominates(start, block)) && function.body(block).iter().any(uses) {
                start = if start.is_some() { self.dominators.common(start, block) } else { block };
            }
        }
        while start.is_some() && self.loops.of(start).is_some() {
            start = self.dominators.parent(self.loops.loops[self.loops.of(start)].header);
        }
        Some(start).filter(|&start| start.is_some() && start != Block::ENTRY)
    }

    /// Lists the blocks that the region leads out to, and says whether it is entered once and left in few ways.
    fn find_exits(&mut self, function: &Function, start: Block) -> bool {
        self.exits.clear();
        for &block in self.graph.order.iter().filter(|&&block| self.dominators.dominates(start, block)) {
            for edge in function.edges_of(block).iter().filter(|edge| !self.dominators.dominates(start, edge.to)) {
                if self.exits.len() <= MOST_EXITS && !self.exits.contains(&edge.to) {
                    self.exits.push(edge.to);
                }
            }
        }
        self.work.push(start);
        self.reach(function);
        self.exits.len() <= MOST_EXITS && !self.is_seen[start]
    }

    /// Finds new names for the saved registers that are used outside the region, and returns those; or else the ones
    /// that have none.
    fn rename(&mut self, target: &Target, function: &Function, start: Block) -> Result<Mask, Mask> {
        self.renamings.clear();
        self.renamings.resize(target.units.len(), Renaming::default());
        let mut used = 0;
        for position in 0..self.graph.order.len() {
            let block = self.graph.order[position];
            if !self.dominators.dominates(start, block) {
                used |= self.survey(target, function, block);
            }
        }
        // The copies where the frame ends write the new names.
        for index in 0..self.exits.len() {
            let live = self.liveness.at_start[self.exits[index]];
            self.conflict(live & self.saved, live);
        }
        let given_up = mask(&target.convention(function.convention).clobbers.whole);
        let free = given_up & !self.saved & !mask(&function.frame.reserved);
        let free = free & !bit(target.frame.return_address) & !bit(target.frame.scratch);
        let mut stuck = 0;
        for unit in bits(used) {
            let Renaming { conflicts, partners, .. } = self.renamings[unit];
            let taken = bits(conflicts & used).fold(conflicts, |taken, other| taken | bit(self.renamings[other].new));
            match bits(free & !taken & partners).chain(bits(free & !taken)).next() {
                Some(new) => self.renamings[unit].new = Reg(new as u16),
                None => stuck |= 1 << unit,
            }
        }
        if stuck == 0 { Ok(used) } else { Err(stuck) }
    }

    /// Notes what the saved registers in `block` conflict with, and returns them.
    fn survey(&mut self, target: &Target, function: &Function, block: Block) -> Mask {
        let (mut live, mut used) = (self.liveness.at_end(function, block), 0);
        for &inst in function.body(block).iter().rev() {
            let ((read, written), operands) = (accesses(target, function, inst), function.operands_of(inst));
            let is_copy = inst.opcode == Opcode::COPY;
            let is_early = operands.iter().any(|operand| operand.flags.contains(OperandFlags::EARLY));
            // A copy's source may share its register, unless it holds more than is copied.
            let bytes =
                |operand: &Operand| function.vregs.get(operand.id as usize).map(|&class| target.class(class).bytes);
            let same = if is_copy && bytes(&operands[0]) == bytes(&operands[1]) { read } else { 0 };
            self.conflict(written, live & !same | written | if is_early { read } else { 0 });
            for operand in operands.iter().filter(|operand| operand.is_virtual() && bit(operand.reg) & self.saved != 0)
            {
                let (renaming, class) =
                    (&mut self.renamings[operand.reg.index()], target.class(function.vregs[operand.vreg()]));
                renaming.conflicts |= !mask(&class.members);
                renaming.partners |= if is_copy { read | written } else { 0 };
                if renaming.vreg.is_none() || target.class(function.vregs[renaming.vreg]).bytes < class.bytes {
                    renaming.vreg = operand.vreg();
                }
                used |= bit(operand.reg);
            }
            live = live & !written | read;
        }
        used
    }

    fn conflict(&mut self, these: Mask, those: Mask) {
        bits(these & self.saved).for_each(|unit| self.renamings[unit].conflicts |= those & !(1 << unit));
        bits(those & self.saved).for_each(|unit| self.renamings[unit].conflicts |= these & !(1 << unit));
    }

    fn pays(&self, target: &Target, function: &Function, geometry: &Geometry, start: Block, renamed: Mask) -> bool {
        let boundary = || self.exits.iter().chain([&start]).map(|&block| self.liveness.at_start[block]);
        let needs_scratch = geometry.depth > SHALLOW || geometry.realignment.is_some();
        let is_added = |&unit: &usize| self.renamings[unit].partners & bit(self.renamings[unit].new) == 0;
        let copies: usize = boundary().map(|live| bits(live & renamed).filter(is_added).count()).sum();
        let frame = 2 * geometry.saves.len().max(1) + usize::from(geometry.frame_pointer.is_some());
        let (inside, all) = (function.blocks[start].frequency, function.blocks[Block::ENTRY].frequency);
        let is_skipped = !self.exits.is_empty()
            || self
                .graph
                .order
                .iter()
                .any(|&block| !self.is_seen[block] && block != start && function.edges_of(block).is_empty());
        is_skipped
            && (copies == 0 || (all - inside) * frame as f32 > inside * copies as f32)
            && !(needs_scratch && boundary().any(|live| live & bit(target.frame.scratch) != 0))
    }

    /// Renames the registers, and adds the copies and the blocks that leave the region.
    fn enclose(&mut self, function: &mut Function, start: Block, renamed: Mask) {
        let first_exit = function.blocks.len();
        function.frame.flags |= FrameFlags::REARRANGED;
        self.region.start = start;
        self.region.holds.reset(first_exit, false);
        for &to in &self.exits {
            let body = function.insts.len();
            self.copy(function, renamed & self.liveness.at_start[to], false);
            function.emit(Opcode::JUMP, &[]);
            let edges = Span::push(&mut function.edges, [Edge { to, args: Span::default(), probability: 1.0 }]);
            let exit = function.blocks.add(BlockData { edges, ..BlockData::default() });
            function.set_body(exit, body);
            function.layout.push(exit);
        }
        for &block in &self.graph.order {
            let data = function.blocks[block];
            self.region.holds[block] = self.dominators.dominates(start, block);
            if self.region.holds[block] {
                for edge in &mut function.edges[data.edges] {
                    if let Some(index) = self.exits.iter().position(|&exit| exit == edge.to) {
                        edge.to = Block((first_exit + index) as u32);
                        function.blocks[edge.to].frequency += data.frequency * edge.probability;
                    }
                }
                continue;
            }
            for inst in &function.insts[data.body] {
                for operand in &mut function.operands[inst.operands] {
                    if operand.is_virtual() && bit(operand.reg) & renamed != 0 {
                        operand.reg = self.renamings[operand.reg.index()].new;
                    }
                }
            }
        }
        let body = function.insts.len();
        self.copy(function, renamed & self.liveness.at_start[start], true);
        function.insts.extend_from_within(function.blocks[start].body.range());
        function.set_body(start, body);
    }

    fn copy(&self, function: &mut Function, units: Mask, enters: bool) {
        for unit in bits(units) {
            let Renaming { vreg, new, .. } = self.renamings[unit];
            let [saved, new] = [Reg(unit as u16), new].map(|reg| Operand { reg, ..Operand::reading(vreg) });
            function.emit(Opcode::COPY, &if enters { [saved.as_def(), new] } else { [new.as_def(), saved] });
        }
    }
}

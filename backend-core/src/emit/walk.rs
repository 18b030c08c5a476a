//! The order in which a function's instructions, labels and tables are written, the same for bytes and for text.

use super::unwind::{Rows, Rule};
use crate::ids::{IdVec, Span};
use crate::machine::{Block, Function, Inst, InstFlags, Kind, Operand, Operands};
use crate::target::{Encoding, Fixup, Form, Opcode, OpcodeFlags, OpcodeInfo, OperandInfo, Sequence, Target};
use crate::{Result, bail};

/// A place in a function's code.
#[derive(Clone, Copy)]
pub struct Mark {
    pub block: Block,
    pub part: Part,
}

#[derive(Clone, Copy)]
pub enum Part {
    Start,
    /// Where a far branch steps over a jump to.
    Skip,
    Table,
}

/// The number of the edge that leads to [`Part::Skip`].
const SKIP: u32 = u32::MAX;

impl Mark {
    pub fn start(block: Block) -> Mark {
        Mark { block, part: Part::Start }
    }

    /// Where an edge or a table operand in `block` leads.
    #[inline]
    pub fn of(function: &Function, block: Block, operand: &Operand) -> Mark {
        match operand.kind {
            Kind::Table => Mark { block, part: Part::Table },
            _ if operand.id == SKIP => Mark { block, part: Part::Skip },
            _ => Mark::start(function.edges_of(block)[operand.id as usize].to),
        }
    }
}

/// How far the branch, or the jumps, that end a block must reach.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Short forms may do.
    #[default]
    Short,
    Plain,
    /// The branch goes by way of a jump.
    Far,
    /// That is a far jump.
    Farthest,
}

#[derive(Clone, Copy, Default)]
pub struct Reaches {
    branch: Reach,
    jumps: Reach,
}

impl Reaches {
    pub fn of_mut(&mut self, is_branch: bool) -> &mut Reach {
        if is_branch { &mut self.branch } else { &mut self.jumps }
    }
}

#[derive(Default)]
pub struct Branches {
    pub reaches: IdVec<Block, Reaches>,
    /// A guess at the bytes that each block spans, so that few short forms have to be taken back.
    guesses: IdVec<Block, Span>,
}

impl Branches {
    /// When optimizing it guesses too few bytes, and so misses no short form. Otherwise it would rather encode once.
    pub fn reset(&mut self, target: &Target, function: &Function, optimize: bool) {
        let least = 2 * target.object.instruction_alignment;
        let each = if optimize { least } else { least.max(target.object.long_instruction) };
        self.reaches.reset(function.blocks.len(), Reaches::default());
        self.guesses.reset(function.blocks.len(), Span::default());
        function.layout.iter().fold(0u32, |start, &block| {
            let bytes = (function.blocks[block].body.len() as u32).wrapping_mul(each);
            self.guesses[block] = Span { start, end: start.wrapping_add(bytes) };
            self.guesses[block].end
        });
    }

    /// Whether the `short` form of an instruction that leaves `block` is worth a try.
    fn may_reach(&self, function: &Function, block: Block, short: &OpcodeInfo, operands: &[Operand]) -> bool {
        let reaches = |(info, operand): (&OperandInfo, &Operand)| match info {
            OperandInfo::Address(Fixup { reaches: Some(reaches), .. }) if operand.id != SKIP => {
                let to = self.guesses[Mark::of(function, block, operand).block].start;
                let own = *{ self.reaches[block] }.of_mut(short.flags.contains(OpcodeFlags::BRANCHES));
                own == Reach::Short && reaches(i64::from(to) - i64::from(self.guesses[block].end))
            }
            _ => true,
        };
        short.operands.iter().zip(operands).all(reaches)
    }
}

pub trait Sink {
    fn mark(&mut self, mark: Mark);
    /// `fallback` is what the block needs if the instruction does not reach.
    fn inst(&mut self, function: &Function, block: Block, inst: Inst, form: Encoded, fallback: Reach) -> Result<()>;
    /// The jump table that an instruction named since this was last asked.
    fn take_table(&mut self) -> Option<u32>;
    fn table(&mut self, block: Block, entries: impl Iterator<Item = Block>);
    fn rule(&mut self, rule: Rule);
    /// The last call unwinds to `pad`.
    fn unwinds_to(&mut self, pad: Block);
}

pub type Encoded = (&'static OpcodeInfo, &'static Encoding);

pub struct Walk<'a, S> {
    target: &'a Target,
    branches: &'a Branches,
    rows: &'a Rows,
    unwinds: bool,
    sink: &'a mut S,
    /// The row of the unwind table that the sink has been given.
    row: Span,
    /// What is written so far leaves an address at its very end: that of a block, or one that a call returns to.
    is_open_ended: bool,
    /// The instructions of the block at hand that come after the one being written.
    rest: Span,
    /// The next of those that touches a status register, as far as is known, and whether it reads one.
    next_status: (u32, bool),
}

impl<'a, S: Sink> Walk<'a, S> {
    pub fn new(target: &'a Target, branches: &'a Branches, rows: &'a Rows, unwinds: bool, sink: &'a mut S) -> Self {
        let (row, rest) = (rows.at_start[Block::ENTRY], Span::default());
        Walk { target, branches, rows, unwinds, sink, row, is_open_ended: true, rest, next_status: (0, false) }
    }

    pub fn run(mut self, function: &mut Function) -> Result<()> {
        let mut block = Block::ENTRY;
        for position in 0..function.layout.len() {
            block = function.layout[position];
            self.sink.mark(Mark::start(block));
            self.is_open_ended = true;
            if self.rows.at_start[block] != self.row {
                self.enter_row(function, self.rows.at_start[block]);
            }
            let (&last, body) = function.body(block).split_last().expect("a block has a terminator");
            (self.rest, self.next_status) = (function.blocks[block].body, (0, false));
            for &inst in body {
                self.rest.start += 1;
                self.inst(function, block, inst, Reach::Short)?;
            }
            let next = function.layout.get(position + 1).copied().unwrap_or(Block::NONE);
            self.terminator(function, block, last, next)?;
            if let Some(table) = self.sink.take_table() {
                let (edges, entries) =
                    (function.edges_of(block), &function.table_edges[function.tables[table as usize]]);
                self.sink.table(block, entries.iter().map(|&edge| edges[edge as usize].to));
            }
        }
        if self.is_open_ended {
            self.sequence(function, block, self.target.sequences.nop, &[], Reach::Short)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn inst(&mut self, function: &Function, block: Block, mut inst: Inst, mut fallback: Reach) -> Result<()> {
        let mut info = self.target.opcode(inst.opcode);
        if let Some(shorten) = info.shorten.filter(|_| !inst.flags.contains(InstFlags::EXACT)) {
            let operands = function.operands_of(inst);
            let opcode = shorten(operands, function.features);
            if let Some(short) = self.target.opcodes.get(opcode.index())
                && (short.writes == info.writes || !self.is_status_live(function))
                && (fallback == Reach::Short || self.branches.may_reach(function, block, short, operands))
            {
                (inst.opcode, info, fallback) = (opcode, short, fallback.min(Reach::Plain));
            }
        }
        let Form::Encoded(encoding) = &info.form else { return self.generic(function, inst) };
        self.is_open_ended = info.flags & (OpcodeFlags::CALLS | OpcodeFlags::RETURNS) == OpcodeFlags::CALLS;
        self.sink.inst(function, block, inst, (info, encoding), fallback)
    }

    /// Whether a later instruction reads the status registers as they are now.
    fn is_status_live(&mut self, function: &Function) -> bool {
        if self.next_status.0 < self.rest.start {
            let infos = function.insts[self.rest].iter().map(|inst| self.target.opcode(inst.opcode));
            let next = (self.rest.start..).zip(infos).find(|(_, info)| info.touches_status());
            self.next_status = next.map_or((self.rest.end, false), |(index, info)| (index, info.reads != 0));
        }
        self.next_status.1
    }

    #[inline(never)]
    fn generic(&mut self, function: &Function, inst: Inst) -> Result<()> {
        match inst.opcode {
            Opcode::UNWIND => self.enter_row(function, inst.operands),
            Opcode::BARRIER => {}
            opcode => bail!("`{}` has no encoding", self.target.opcode(opcode).name),
        }
        Ok(())
    }

    fn enter_row(&mut self, function: &Function, row: Span) {
        if self.unwinds && !row.is_empty() {
            Rule::between(&function.operands[self.row], &function.operands[row], |rule| self.sink.rule(rule));
            self.row = row;
        }
    }

    fn terminator(&mut self, function: &mut Function, block: Block, inst: Inst, next: Block) -> Result<()> {
        function.location = inst.location;
        match inst.opcode {
            Opcode::UNREACHABLE => Ok(()),
            Opcode::JUMP => self.go(function, block, 0, next),
            Opcode::AFTER_INVOKE => {
                self.sink.unwinds_to(function.edges_of(block)[1].to);
                self.go(function, block, 0, next)
            }
            opcode if self.target.opcode(opcode).flags.contains(OpcodeFlags::BRANCHES) => {
                self.branch(function, block, inst, next)
            }
            _ => self.inst(function, block, inst, Reach::Short),
        }
    }

    fn branch(&mut self, function: &mut Function, block: Block, inst: Inst, next: Block) -> Result<()> {
        let [first, second] = [0, 1].map(|edge| function.edges_of(block)[edge]);
        let inverse = self.target.opcode(inst.opcode).inverse;
        // When neither block comes next, the likelier edge gets the branch and the other pays for the jump.
        let prefers_second = first.to == next || (second.to != next && second.probability > first.probability);
        if self.branches.reaches[block].branch >= Reach::Far {
            let (jumped, skipped) = if inverse.is_some() && !prefers_second { (0, 1) } else { (1, 0) };
            self.redirected(function, block, inst, inverse.filter(|_| skipped == 1), SKIP)?;
            self.go(function, block, jumped, Block::NONE)?;
            self.sink.mark(Mark { block, part: Part::Skip });
            self.go(function, block, skipped, next)
        } else if prefers_second && inverse.is_some() {
            self.redirected(function, block, inst, inverse, 1)?;
            self.go(function, block, 0, next)
        } else {
            self.inst(function, block, inst, Reach::Far)?;
            self.go(function, block, 1, next)
        }
    }

    /// Writes the branch `inst`, or its `inverse`, so that it takes another edge.
    fn redirected(
        &mut self,
        function: &mut Function,
        block: Block,
        inst: Inst,
        inverse: Option<Sequence>,
        edge: u32,
    ) -> Result<()> {
        let mut operands = Operands::from(function.operands_of(inst));
        operands.iter_mut().filter(|operand| operand.kind == Kind::Edge).for_each(|operand| operand.id = edge);
        match inverse {
            Some(inverse) => self.sequence(function, block, inverse, &operands, Reach::Far),
            None => {
                let operands = Span::push(&mut function.operands, operands);
                self.inst(function, block, Inst { operands, ..inst }, Reach::Far)
            }
        }
    }

    #[inline]
    fn go(&mut self, function: &mut Function, block: Block, edge: u32, next: Block) -> Result<()> {
        if function.edges_of(block)[edge as usize].to == next {
            return Ok(());
        }
        let (sequences, target) = (&self.target.sequences, &[Operand::edge(edge)]);
        match sequences.far_jump.filter(|_| function.frame.reserved.contains(self.target.frame.scratch)) {
            Some(far) if self.branches.reaches[block].jumps == Reach::Farthest => {
                self.sequence(function, block, far, target, Reach::Farthest)
            }
            Some(_) => self.sequence(function, block, sequences.jump, target, Reach::Farthest),
            None => self.sequence(function, block, sequences.jump, target, Reach::Plain),
        }
    }

    fn sequence(
        &mut self,
        function: &mut Function,
        block: Block,
        sequence: Sequence,
        operands: &[Operand],
        fallback: Reach,
    ) -> Result<()> {
        let start = function.insts.len();
        if !sequence(function, operands) {
            bail!("the target's description refuses one of its own branches");
        }
        for index in start..function.insts.len() {
            self.inst(function, block, function.insts[index], fallback)?;
        }
        function.insts.truncate(start);
        Ok(())
    }
}

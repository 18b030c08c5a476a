//! How memory is accessed.

/// Everything about an access but its address and value, packed into an instruction's immediate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

/// Whom an atomic access synchronizes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    System,
    Thread,
    Wave,
    WorkGroup,
    Device,
}

/// What an `atomic_rmw` stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Exchange,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Smax,
    Smin,
    Umax,
    Umin,
    Fadd,
    Fsub,
    Maxnum,
    Minnum,
    IncrementWrap,
    DecrementWrap,
    SubIfEnough,
    SubSaturating,
    Maximum,
    Minimum,
}

impl Ordering {
    pub const ALL: [Self; 5] = [Self::Relaxed, Self::Acquire, Self::Release, Self::AcquireRelease, Self::Sequential];
}

impl Scope {
    pub const ALL: [Self; 5] = [Self::System, Self::Thread, Self::Wave, Self::WorkGroup, Self::Device];
}

impl Update {
    pub const ALL: [Self; 21] = {
        use Update::*;
        [
            Exchange,
            Add,
            Sub,
            And,
            Nand,
            Or,
            Xor,
            Smax,
            Smin,
            Umax,
            Umin,
            Fadd,
            Fsub,
            Maxnum,
            Minnum,
            IncrementWrap,
            DecrementWrap,
            SubIfEnough,
            SubSaturating,
            Maximum,
            Minimum,
        ]
    };
}

/// A field's first bit and its width.
type Field = (u32, u32);

const ALIGNMENT: Field = (0, 5);
const VOLATILE: Field = (5, 1);
const INVARIANT: Field = (6, 1);
const SPACE: Field = (7, 8);
// A copy is never atomic, so its source shares these bits with the atomic fields.
const SOURCE_SPACE: Field = (15, 8);
const ORDERING: Field = (15, 3);
const SCOPE: Field = (18, 3);
const UPDATE: Field = (21, 5);
const ALWAYS_INLINE: Field = (26, 1);

impl Access {
    /// A plain access to space 0, whose address is a multiple of `bytes`.
    #[inline]
    pub fn aligned(bytes: u64) -> Self {
        Access(bytes.trailing_zeros().min(31))
    }

    #[inline]
    fn get(self, (first, width): Field) -> u32 {
        self.0 >> first & ((1 << width) - 1)
    }

    #[inline]
    fn with(self, (first, width): Field, value: u32) -> Self {
        Access(self.0 & !(((1 << width) - 1) << first) | value << first)
    }

    /// For a copy, what both addresses have.
    #[inline]
    pub fn alignment(self) -> u64 {
        1 << self.get(ALIGNMENT)
    }

    /// The access to a part that starts `offset` bytes in.
    #[inline]
    pub fn at_offset(self, offset: u64) -> Self {
        self.with(ALIGNMENT, self.get(ALIGNMENT).min(offset.trailing_zeros()))
    }

    #[inline]
    pub fn is_volatile(self) -> bool {
        self.get(VOLATILE) != 0
    }

    #[inline]
    pub fn volatile(self, is_volatile: bool) -> Self {
        self.with(VOLATILE, is_volatile.into())
    }

    /// The memory never changes.
    #[inline]
    pub fn is_invariant(self) -> bool {
        self.get(INVARIANT) != 0
    }

    pub fn invariant(self, is_invariant: bool) -> Self {
        self.with(INVARIANT, is_invariant.into())
    }

    /// The copy or fill must not become a call.
    pub fn is_always_inline(self) -> bool {
        self.get(ALWAYS_INLINE) != 0
    }

    pub fn always_inline(self) -> Self {
        self.with(ALWAYS_INLINE, 1)
    }

    #[inline]
    pub fn space(self) -> u8 {
        self.get(SPACE) as u8
    }

    #[inline]
    pub fn in_space(self, space: u8) -> Self {
        self.with(SPACE, space.into())
    }

    /// The address space that a copy reads.
    pub fn source_space(self) -> u8 {
        self.get(SOURCE_SPACE) as u8
    }

    pub fn with_source_space(self, space: u8) -> Self {
        self.with(SOURCE_SPACE, space.into())
    }

    /// For `cmpxchg`, one that covers both success and failure.
    pub fn ordering(self) -> Ordering {
        Ordering::ALL[self.get(ORDERING) as usize]
    }

    pub fn scope(self) -> Scope {
        Scope::ALL[self.get(SCOPE) as usize]
    }

    pub fn atomic(self, ordering: Ordering, scope: Scope) -> Self {
        self.with(ORDERING, ordering as u32).with(SCOPE, scope as u32)
    }

    pub fn update(self) -> Update {
        Update::ALL[self.get(UPDATE) as usize]
    }

    pub fn updating(self, update: Update) -> Self {
        self.with(UPDATE, update as u32)
    }
}

impl From<Access> for u32 {
    #[inline]
    fn from(access: Access) -> u32 {
        access.0
    }
}

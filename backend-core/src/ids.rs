//! Small typed ids, and the flat vectors that they index.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Index, IndexMut, Range};

/// A position in an [`IdVec`].
pub trait Id: Copy + Eq {
    fn new(index: usize) -> Self;
    fn index(self) -> usize;
}

/// Declares an id type that prints as `prefix` and its number.
#[macro_export]
macro_rules! id {
    ($(#[$doc:meta])* $name:ident($repr:ty), $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub $repr);

        impl $name {
            /// The id of nothing, where an `Option` would double the size of a table.
            pub const NONE: Self = Self(<$repr>::MAX);

            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }

            #[inline]
            pub const fn is_none(self) -> bool {
                self.0 == <$repr>::MAX
            }

            #[inline]
            pub const fn is_some(self) -> bool {
                !self.is_none()
            }
        }

        impl $crate::ids::Id for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(index as $repr)
            }

            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::NONE
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(out, concat!($prefix, "{}"), self.0)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, out)
            }
        }
    };
}

/// A vector indexed by `I`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdVec<I, T>(Vec<T>, PhantomData<fn(I)>);

impl<I: Id, T> IdVec<I, T> {
    /// Adds `item` and returns its id.
    #[inline]
    pub fn add(&mut self, item: T) -> I {
        let id = self.next_id();
        self.0.push(item);
        id
    }

    #[inline]
    pub fn next_id(&self) -> I {
        I::new(self.0.len())
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = I> + ExactSizeIterator + Clone + use<I, T> {
        (0..self.0.len()).map(I::new)
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> + ExactSizeIterator {
        self.ids().zip(&self.0)
    }

    /// Becomes `len` copies of `item`, in the memory that it has.
    pub fn reset(&mut self, len: usize, item: T)
    where
        T: Clone,
    {
        self.0.clear();
        self.0.resize(len, item);
    }
}

impl<I, T> Default for IdVec<I, T> {
    fn default() -> Self {
        IdVec(Vec::new(), PhantomData)
    }
}

impl<I, T> FromIterator<T> for IdVec<I, T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        IdVec(Vec::from_iter(items), PhantomData)
    }
}

impl<I, T> Deref for IdVec<I, T> {
    type Target = Vec<T>;

    #[inline]
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<I, T> DerefMut for IdVec<I, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

impl<I: Id, T> Index<I> for IdVec<I, T> {
    type Output = T;

    #[inline]
    fn index(&self, id: I) -> &T {
        &self.0[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for IdVec<I, T> {
    #[inline]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.0[id.index()]
    }
}

/// A run of items in a pool. It indexes the pool's `Vec`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn new(start: usize, end: usize) -> Self {
        Span { start: start as u32, end: end as u32 }
    }

    /// Adds `items` to `pool` and returns where they are.
    #[inline]
    pub fn push<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = pool.len();
        pool.extend(items);
        Span::new(start, pool.len())
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

impl<T> Index<Span> for Vec<T> {
    type Output = [T];

    #[inline]
    fn index(&self, span: Span) -> &[T] {
        &self[span.range()]
    }
}

impl<T> IndexMut<Span> for Vec<T> {
    #[inline]
    fn index_mut(&mut self, span: Span) -> &mut [T] {
        &mut self[span.range()]
    }
}

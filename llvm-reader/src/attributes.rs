//! The attributes of functions, calls and parameters that bear on code.

use crate::limits;
use crate::types::{Ty, Types};
use backend_core::ir::{self, CallFlags, FunctionFlags, Passing, PassingFlags};
use backend_core::{Error, Result, bail};

#[derive(Clone, Copy)]
pub enum Attribute {
    Passing(PassingFlags),
    /// Passes the memory of a type.
    Memory(PassingFlags),
    Function(FunctionFlags, CallFlags),
    Align,
    AlignStack,
    Unaliased,
    OnlyWritten,
    /// Two bits for each kind of memory: it is read, it is written.
    Effects,
    Refused(&'static str),
}

/// Each attribute's number in bitcode, its name in text and its meaning. Those that are not here have none for us.
macro_rules! attributes {
    ($($number:literal $name:literal $meaning:expr;)*) => {
        impl Attribute {
            pub fn numbered(number: u64) -> Option<Attribute> {
                match number { $($number => Some($meaning),)* _ => None }
            }

            #[inline]
            pub fn named(name: &[u8]) -> Option<Attribute> {
                match name { $($name => Some($meaning),)* _ => None }
            }
        }
    };
}

const fn function(flags: FunctionFlags) -> Attribute {
    Attribute::Function(flags, CallFlags::empty())
}

const fn call(flags: CallFlags) -> Attribute {
    Attribute::Function(FunctionFlags::empty(), flags)
}

const NO_MEMORY: CallFlags = CallFlags::READ_NONE.union(CallFlags::READ_ONLY);

attributes! {
    1 b"align" Attribute::Align;
    3 b"byval" Attribute::Memory(PassingFlags::BY_VALUE);
    5 b"inreg" Attribute::Passing(PassingFlags::IN_REGISTER);
    6 b"minsize" function(FunctionFlags::OPTIMIZE_SIZE);
    7 b"naked" function(FunctionFlags::NAKED);
    8 b"nest" Attribute::Passing(PassingFlags::NEST);
    9 b"noalias" Attribute::Unaliased;
    10 b"nobuiltin" call(CallFlags::NO_BUILTIN);
    13 b"noimplicitfloat" function(FunctionFlags::NO_IMPLICIT_FLOAT);
    16 b"noredzone" function(FunctionFlags::NO_RED_ZONE);
    17 b"noreturn" Attribute::Function(FunctionFlags::NO_RETURN, CallFlags::NO_RETURN);
    18 b"nounwind" Attribute::Function(FunctionFlags::NO_UNWIND, CallFlags::NO_UNWIND);
    19 b"optsize" function(FunctionFlags::OPTIMIZE_SIZE);
    20 b"readnone" call(NO_MEMORY);
    21 b"readonly" call(CallFlags::READ_ONLY);
    23 b"returns_twice" Attribute::Function(FunctionFlags::RETURNS_TWICE, CallFlags::RETURNS_TWICE);
    24 b"signext" Attribute::Passing(PassingFlags::SIGN_EXTEND);
    25 b"alignstack" Attribute::AlignStack;
    26 b"ssp" function(FunctionFlags::STACK_PROTECT);
    27 b"sspreq" function(FunctionFlags::STACK_PROTECT_REQUIRED);
    28 b"sspstrong" function(FunctionFlags::STACK_PROTECT_STRONG);
    29 b"sret" Attribute::Passing(PassingFlags::STRUCT_RETURN);
    33 b"uwtable" function(FunctionFlags::UNWIND_TABLE);
    34 b"zeroext" Attribute::Passing(PassingFlags::ZERO_EXTEND);
    36 b"cold" Attribute::Function(FunctionFlags::COLD, CallFlags::COLD);
    37 b"optnone" function(FunctionFlags::OPTIMIZE_NONE);
    38 b"inalloca" Attribute::Refused("`inalloca`");
    44 b"safestack" function(FunctionFlags::SAFE_STACK);
    46 b"swiftself" Attribute::Refused("`swiftself`");
    47 b"swifterror" Attribute::Refused("`swifterror`");
    52 b"writeonly" Attribute::OnlyWritten;
    // Constrained operations become plain ones, which must then stay where they are.
    54 b"strictfp" function(FunctionFlags::OPTIMIZE_NONE);
    58 b"shadowcallstack" function(FunctionFlags::SHADOW_CALL_STACK);
    59 b"speculative_load_hardening" function(FunctionFlags::SPECULATIVE_LOAD_HARDENING);
    65 b"preallocated" Attribute::Refused("`preallocated`");
    69 b"byref" Attribute::Memory(PassingFlags::BY_REFERENCE);
    75 b"swiftasync" Attribute::Refused("`swiftasync`");
    84 b"fn_ret_thunk_extern" Attribute::Refused("`fn_ret_thunk_extern`");
    86 b"memory" Attribute::Effects;
}

/// The attributes of one function, result or parameter.
#[derive(Clone, Copy, Default)]
pub struct AttributeSet {
    passing: Passing,
    pub function: FunctionFlags,
    pub call: CallFlags,
    /// In bytes, or 0.
    pub alignment: u32,
    natural_alignment: u32,
    stack_alignment: u32,
    is_unaliased: bool,
    is_only_written: bool,
    pub refused: Option<&'static str>,
}

impl AttributeSet {
    pub fn add(&mut self, attribute: Attribute, number: u64, ty: Ty, types: &Types) -> Result<()> {
        match attribute {
            Attribute::Passing(flags) => self.passing.flags |= flags,
            Attribute::Memory(flags) => {
                let (size, alignment) = types.extent(ty)?;
                self.passing.flags |= flags;
                self.passing.bytes = size.try_into().map_err(|_| Error::unsupported("an argument of 4 GiB or more"))?;
                self.natural_alignment = checked_alignment(alignment)?;
            }
            Attribute::Function(function, call) => {
                (self.function, self.call) = (self.function | function, self.call | call)
            }
            Attribute::Align => self.alignment = checked_alignment(number)?,
            Attribute::AlignStack => self.stack_alignment = checked_alignment(number)?,
            // The top byte is the version of the encoding.
            Attribute::Effects if number << 8 == 0 => self.call |= NO_MEMORY,
            Attribute::Effects if number & 0x00aa_aaaa_aaaa_aaaa == 0 => self.call |= CallFlags::READ_ONLY,
            Attribute::Unaliased => self.is_unaliased = true,
            Attribute::OnlyWritten => self.is_only_written = true,
            Attribute::Effects => {}
            Attribute::Refused(what) => self.refused = Some(what),
        }
        Ok(())
    }

    /// Adds the attributes of a function.
    pub fn merge(&mut self, other: &AttributeSet) {
        self.function |= other.function;
        self.call |= other.call;
        self.alignment = self.alignment.max(other.alignment);
        self.refused = self.refused.or(other.refused);
    }

    #[inline]
    fn passing(&self) -> Passing {
        let alignment = match (self.stack_alignment, self.natural_alignment, self.alignment) {
            (0, 0, _) => 1,
            (0, natural, 0) => natural,
            (0, _, stated) | (stated, ..) => stated,
        };
        Passing { alignment: alignment.trailing_zeros() as u8, ..self.passing }
    }

    /// What the module keeps of a function's attributes.
    pub fn of_function(&self, mut strings: Vec<(String, String)>) -> ir::Attributes {
        strings.sort();
        let mut attributes = ir::Attributes { flags: self.function, strings };
        attributes.flags |= match attributes.get("frame-pointer") {
            Some("all") => FunctionFlags::KEEP_FRAME_POINTER | FunctionFlags::KEEP_FRAME_POINTER_IF_CALLING,
            Some("non-leaf" | "non-leaf-no-reserve") => FunctionFlags::KEEP_FRAME_POINTER_IF_CALLING,
            _ => FunctionFlags::empty(),
        };
        attributes
    }
}

pub fn checked_alignment(bytes: u64) -> Result<u32> {
    if !bytes.is_power_of_two() {
        bail!("the alignment {bytes} is not a power of two");
    }

    Ok(bytes.min(limits::ALIGNMENT) as u32)
}

/// What the attributes of a function or a call say about calling.
#[derive(Clone, Default)]
pub struct AttributeList {
    pub flags: CallFlags,
    pub result: Passing,
    /// The parameters that are passed in some special way, in order.
    params: Vec<(u32, Passing)>,
    /// Those of which more than their type is promised.
    pointees: Vec<(u32, ir::Pointee)>,
    /// What the first two parameters are aligned to, or 0.
    pub pointer_alignments: [u32; 2],
    pub refused: Option<&'static str>,
}

impl AttributeList {
    pub fn clear(&mut self) {
        self.params.clear();
        self.pointees.clear();
        (self.flags, self.result, self.pointer_alignments, self.refused) = Default::default();
    }

    pub fn set_function(&mut self, set: &AttributeSet) {
        (self.flags, self.refused) = (set.call, self.refused.or(set.refused));
    }

    pub fn set_result(&mut self, set: &AttributeSet) {
        self.result = set.passing();
    }

    #[inline]
    pub fn set_param(&mut self, index: u32, set: &AttributeSet) {
        self.refused = self.refused.or(set.refused);
        if let Some(alignment) = self.pointer_alignments.get_mut(index as usize) {
            *alignment = set.alignment;
        }
        if set.alignment != 0 || set.is_unaliased {
            let AttributeSet { alignment, is_unaliased, is_only_written, .. } = *set;
            let is_only_read = set.call.contains(CallFlags::READ_ONLY);
            self.pointees.push((index, ir::Pointee { alignment, is_unaliased, is_only_read, is_only_written }));
        }
        if set.passing() != Passing::default() {
            let position = self.params.partition_point(|param| param.0 < index);
            self.params.insert(position, (index, set.passing()));
        }
    }

    pub fn pointees(&self, count: usize) -> Vec<ir::Pointee> {
        let mut all = vec![ir::Pointee::default(); count];
        self.pointees.iter().filter(|own| (own.0 as usize) < count).for_each(|&(index, own)| all[index as usize] = own);
        all
    }

    #[inline]
    pub fn param(&self, index: usize) -> Passing {
        let found = self.params.binary_search_by_key(&(index as u32), |param| param.0);
        found.map_or(Passing::default(), |position| self.params[position].1)
    }
}

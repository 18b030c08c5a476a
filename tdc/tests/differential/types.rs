//! LLVM's types, and their edge values.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ty {
    pub bits: u32,
    /// The bits below a float's exponent; 0 for an integer.
    pub fraction: u32,
    /// 0 for a scalar.
    pub lanes: u32,
}

pub const HALF: Ty = Ty { bits: 16, fraction: 10, lanes: 0 };
pub const BFLOAT: Ty = Ty { bits: 16, fraction: 7, lanes: 0 };
pub const FLOAT: Ty = Ty { bits: 32, fraction: 23, lanes: 0 };
pub const DOUBLE: Ty = Ty { bits: 64, fraction: 52, lanes: 0 };
pub const QUAD: Ty = Ty { bits: 128, fraction: 112, lanes: 0 };

pub const fn int(bits: u32) -> Ty {
    Ty { bits, fraction: 0, lanes: 0 }
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: u32) -> u32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        ((mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32) as u32 % limit
    }
}

impl Ty {
    pub fn is_float(self) -> bool {
        self.fraction > 0
    }

    pub fn count(self) -> u32 {
        self.lanes.max(1)
    }

    pub fn total_bits(self) -> u32 {
        self.bits * self.count()
    }

    pub fn times(self, lanes: u32) -> Ty {
        Ty { lanes, ..self }
    }

    pub fn with(self, lane: Ty) -> Ty {
        lane.times(self.lanes)
    }

    /// A constant with `lane` in each lane.
    pub fn splat(self, lane: impl fmt::Display) -> String {
        if self.lanes == 0 { lane.to_string() } else { format!("splat ({} {lane})", self.times(0)) }
    }

    /// How an intrinsic's name spells it.
    pub fn suffix(self) -> String {
        let kind = match self.fraction {
            0 => "i",
            7 => "bf",
            _ => "f",
        };
        if self.lanes == 0 { format!("{kind}{}", self.bits) } else { format!("v{}{kind}{}", self.lanes, self.bits) }
    }

    /// One lane, from its lowest bit. No NaN is a signalling one.
    fn edge_lane(self, random: &mut Random) -> Vec<bool> {
        let field = |width: u32, random: &mut Random| -> Vec<bool> {
            let (kind, at) = (random.below(10), random.below(width));
            let bit = |index| match kind {
                0 => false,
                1 => true,
                2 => index == width - 1,
                3 => index != width - 1,
                4 => index == at || index == 0,
                5 => index >= at,
                6 => index < 3 && random.below(2) == 1,
                7 => index <= at && random.below(2) == 1,
                _ => random.below(2) == 1,
            };
            (0..width).map(bit).collect()
        };
        if !self.is_float() {
            return field(self.bits, random);
        }
        let (width, mut lane) = (self.bits - self.fraction - 1, field(self.fraction, random));
        let most = (1 << width) - 1;
        let exponent = match random.below(12) {
            0 => 0,
            1 => most,
            2 => random.below(most),
            3 | 4 => (most / 2 + [7, 8, 15, 16, 31, 32, 63, 64, 127, 130][random.below(10) as usize]).min(most - 1),
            _ => most / 2 - 2 + random.below(12),
        };
        if (exponent == 0 || exponent == most) && random.below(2) == 0 {
            lane.fill(false);
        }
        // llc moves some floats of 16 bits by way of wider ones, which keep only this NaN as it is.
        if self.bits == 16 && exponent == most && lane.contains(&true) {
            return (0..16).map(|index| index < 15).collect();
        }
        lane[self.fraction as usize - 1] |= exponent == most && lane.contains(&true);
        lane.into_iter()
            .chain((0..width).map(|index| exponent >> index & 1 == 1))
            .chain([random.below(3) == 0])
            .collect()
    }

    /// An edge value, as it lies in memory.
    pub fn edge_bytes(self, random: &mut Random) -> Vec<u8> {
        let bits: Vec<_> = (0..self.count()).flat_map(|_| self.edge_lane(random)).collect();
        bits.chunks(8).map(|byte| byte.iter().rev().fold(0, |high, &bit| high << 1 | u8::from(bit))).collect()
    }

    /// An edge value, as a constant.
    pub fn edge_constant(self, random: &mut Random) -> String {
        let lane = self.times(0);
        let mut one = || {
            let digits: String = lane.edge_bytes(random).iter().rev().map(|byte| format!("{byte:02X}")).collect();
            if lane.is_float() {
                format!("bitcast (i{} u0x{digits} to {lane})", lane.bits)
            } else {
                format!("u0x{digits}")
            }
        };
        if self.lanes == 0 {
            return one();
        }
        format!("<{}>", (0..self.lanes).map(|_| format!("{lane} {}", one())).collect::<Vec<_>>().join(", "))
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Ty { lanes: 1.., .. } => write!(out, "<{} x {}>", self.lanes, self.times(0)),
            HALF => write!(out, "half"),
            BFLOAT => write!(out, "bfloat"),
            FLOAT => write!(out, "float"),
            DOUBLE => write!(out, "double"),
            QUAD => write!(out, "fp128"),
            _ => write!(out, "i{}", self.bits),
        }
    }
}

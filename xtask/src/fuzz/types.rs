//! The types of generated programs, and their constants.

use fastrand::Rng;
use std::fmt;

#[derive(Clone, Copy, PartialEq)]
pub struct Ty {
    pub is_float: bool,
    pub bits: u32,
    /// 0 for a scalar.
    pub lanes: u32,
}

pub const fn int(bits: u32) -> Ty {
    Ty { is_float: false, bits, lanes: 0 }
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

impl Ty {
    pub fn random_lane(random: &mut Rng, widest: u32) -> Ty {
        match random.u32(..10) {
            0 | 1 => Ty { is_float: true, bits: pick(random, &[32, 64]), lanes: 0 },
            2 => int(pick(random, &[1, 1, 3, 7, 12, 24, 31, 33, 48, 63, 65, 100, 128, 128]).min(widest)),
            _ => int(pick(random, &[8, 16, 32, 32, 32, 64, 64, 64])),
        }
    }

    pub fn times(self, lanes: u32) -> Ty {
        Ty { lanes, ..self }
    }

    pub fn lane(self) -> Ty {
        self.times(0)
    }

    pub fn bools(self) -> Ty {
        int(1).times(self.lanes)
    }

    pub fn total_bits(self) -> u32 {
        self.bits * self.lanes.max(1)
    }

    /// How an intrinsic's name spells it.
    pub fn suffix(self) -> String {
        let lane = format!("{}{}", if self.is_float { "f" } else { "i" }, self.bits);
        if self.lanes > 0 { format!("v{}{lane}", self.lanes) } else { lane }
    }

    pub fn splat(self, number: i128) -> String {
        let lane = match self.is_float {
            true => format!("{number}.0"),
            false => (number << (128 - self.bits) >> (128 - self.bits)).to_string(),
        };
        if self.lanes > 0 { format!("splat ({} {lane})", self.lane()) } else { lane }
    }

    pub fn constant(self, random: &mut Rng) -> String {
        if self.lanes > 0 && random.bool() {
            let lanes =
                Vec::from_iter((0..self.lanes).map(|_| format!("{} {}", self.lane(), self.lane().constant(random))));
            return format!("<{}>", lanes.join(", "));
        }
        let power = 1i128 << random.u32(..self.bits);
        self.splat(match random.u32(..8) {
            _ if self.is_float => random.i128(-40..40) << pick(random, &[0, 0, 8, 30, 60]),
            0 => 0,
            1 => power,
            2 => power.wrapping_sub(1),
            3 => power.wrapping_neg(),
            4 => random.i128(..),
            5 => random.i128(0..256) << random.u32(..self.bits),
            _ => random.i128(-9..70),
        })
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.lanes, self.is_float) {
            (0, true) => out.write_str(if self.bits == 32 { "float" } else { "double" }),
            (0, false) => write!(out, "i{}", self.bits),
            (lanes, _) => write!(out, "<{lanes} x {}>", self.lane()),
        }
    }
}

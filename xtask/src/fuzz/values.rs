//! Random expressions, each of which is defined for all inputs.

use super::types::{Ty, int, pick};
use fastrand::Rng;
use std::collections::BTreeSet;

/// The bytes of `@memory` at which an access may start.
pub const MEMORY_BYTES: u32 = 1024;

pub struct Writer {
    pub random: Rng,
    /// The widest integer that the target's runtime library divides and converts.
    pub widest: u32,
    /// The type of each `%vN`, which is an `alloca`.
    pub variables: Vec<Ty>,
    pub declarations: BTreeSet<String>,
    /// The lines of the statement that is being written.
    pub text: String,
    pub temporaries: usize,
}

impl Writer {
    pub fn emit(&mut self, instruction: String) -> String {
        self.temporaries += 1;
        self.text += &format!("  %t{} = {instruction}\n", self.temporaries);
        format!("%t{}", self.temporaries)
    }

    fn intrinsic(&mut self, result: Ty, name: &str, arguments: &[(Ty, &str)]) -> String {
        let types = Vec::from_iter(arguments.iter().map(|(ty, _)| ty.to_string()));
        self.declarations.insert(format!("declare {result} @llvm.{name}({})\n", types.join(", ")));
        let arguments = Vec::from_iter(arguments.iter().map(|(ty, value)| format!("{ty} {value}")));
        self.emit(format!("call {result} @llvm.{name}({})", arguments.join(", ")))
    }

    fn one_of<T: Copy>(&mut self, choices: &[T]) -> T {
        pick(&mut self.random, choices)
    }

    /// The type of some variable's lanes, in the shape of `ty`.
    fn related(&mut self, ty: Ty) -> Ty {
        pick(&mut self.random, &self.variables).times(ty.lanes)
    }

    pub fn value(&mut self, ty: Ty, depth: u32) -> String {
        let Some(depth) = depth.checked_sub(self.random.u32(1..=2)) else { return self.leaf(ty) };
        match self.random.u32(..20) {
            0..=2 => {
                let from = self.related(ty);
                let value = self.value(from, depth + 1);
                self.convert(from, value, ty)
            }
            3 | 4 => {
                let shape = if self.random.bool() { ty.bools() } else { int(1) };
                let (condition, a, b) = (self.value(shape, depth + 1), self.value(ty, depth), self.operand(ty, depth));
                self.emit(format!("select {shape} {condition}, {ty} {a}, {ty} {b}"))
            }
            5 if ty.bits.is_multiple_of(8) => {
                let address = self.address();
                self.emit(format!("load {ty}, ptr {address}, align 1"))
            }
            6..=9 if ty.lanes > 0 => self.rearrangement(ty, depth),
            choice if choice <= 16 && ty.bits == 1 => self.comparison(ty, depth),
            _ if ty.is_float => self.float_operation(ty, depth),
            choice if choice <= 15 => self.integer_operation(ty, depth),
            _ => self.integer_intrinsic(ty, depth),
        }
    }

    /// A second operand, which is often a constant.
    fn operand(&mut self, ty: Ty, depth: u32) -> String {
        if self.random.u32(..5) < 2 { ty.constant(&mut self.random) } else { self.value(ty, depth) }
    }

    fn leaf(&mut self, ty: Ty) -> String {
        let (count, start) = (self.variables.len(), self.random.usize(..self.variables.len()));
        let index =
            (start..start + 4).map(|index| index % count).find(|&own| self.variables[own] == ty).unwrap_or(start);
        let from = self.variables[index];
        let value = self.emit(format!("load {from}, ptr %v{index}"));
        self.convert(from, value, ty)
    }

    pub fn address(&mut self) -> String {
        let (narrow, element) = (int(self.one_of(&[8, 32, 64])), self.one_of(&[1, 2, 4, 8, 12]));
        let (index, offset) = (self.value(narrow, 2), self.random.u32(..MEMORY_BYTES / 4));
        let index = self.emit(format!("and {narrow} {index}, 63"));
        let base = self.one_of(&["@memory", "%memory"]);
        let indexed = self.emit(format!("getelementptr [{element} x i8], ptr {base}, {narrow} {index}"));
        self.emit(format!("getelementptr i8, ptr {indexed}, i32 {}", offset / element * element))
    }

    /// A NaN's sign and payload are unspecified, so none may be looked at.
    pub fn without_nans(&mut self, ty: Ty, value: String) -> String {
        if !ty.is_float {
            return value;
        }
        let is_nan = self.emit(format!("fcmp uno {ty} {value}, {value}"));
        self.emit(format!("select {} {is_nan}, {ty} {}, {ty} {value}", ty.bools(), ty.splat(3)))
    }

    pub fn convert(&mut self, from: Ty, value: String, to: Ty) -> String {
        let is_signed = self.random.bool();
        if from != to && from.total_bits() == to.total_bits() && is_signed {
            let value = self.without_nans(from, value);
            return self.emit(format!("bitcast {from} {value} to {to}"));
        }
        if from.lanes != to.lanes {
            let value = self.reshape(from, value, to.lanes);
            return self.convert(from.times(to.lanes), value, to);
        }
        let cast = match (from.is_float, to.is_float) {
            _ if from == to => return value,
            (true, false) => {
                let name = format!("fpto{}i.sat.{}.{}", if is_signed { "s" } else { "u" }, to.suffix(), from.suffix());
                return self.intrinsic(to, &name, &[(from, &value)]);
            }
            (false, true) => ["uitofp", "sitofp"][usize::from(is_signed)],
            (true, true) => ["fptrunc", "fpext"][usize::from(from.bits < to.bits)],
            _ if from.bits > to.bits => "trunc",
            _ => ["zext", "sext"][usize::from(is_signed)],
        };
        self.emit(format!("{cast} {from} {value} to {to}"))
    }

    fn reshape(&mut self, from: Ty, value: String, lanes: u32) -> String {
        if from.lanes == 0 {
            let to = from.times(lanes);
            let first = self.emit(format!("insertelement {to} poison, {from} {value}, i32 0"));
            return self
                .emit(format!("shufflevector {to} {first}, {to} poison, {} zeroinitializer", int(32).times(lanes)));
        }
        if lanes > 0 {
            return self.shuffle(from, [&value, &value], lanes);
        }
        if from.is_float || self.random.bool() {
            let index = self.lane_index(from);
            return self.emit(format!("extractelement {from} {value}, i32 {index}"));
        }
        let name = self.one_of(&["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"]);
        self.intrinsic(from.lane(), &format!("vector.reduce.{name}.{}", from.suffix()), &[(from, &value)])
    }

    fn lane_index(&mut self, ty: Ty) -> String {
        if self.random.u32(..4) > 0 {
            return self.random.u32(..ty.lanes).to_string();
        }
        let index = self.leaf(int(32));
        self.emit(format!("urem i32 {index}, {}", ty.lanes))
    }

    fn shuffle(&mut self, from: Ty, [a, b]: [&str; 2], lanes: u32) -> String {
        let (count, kind) = (2 * from.lanes, self.random.u32(..5));
        let first = if self.random.bool() { self.random.u32(..count) } else { 0 };
        let lane = |index: u32| match kind {
            0 => first + index,
            1 => first + 2 * index,
            2 => first + index / 2 + index % 2 * from.lanes,
            3 => index ^ first,
            _ => self.random.u32(..count),
        };
        let mask = Vec::from_iter((0..lanes).map(lane).map(|lane| format!("i32 {}", lane % count)));
        self.emit(format!("shufflevector {from} {a}, {from} {b}, {} <{}>", int(32).times(lanes), mask.join(", ")))
    }

    fn rearrangement(&mut self, ty: Ty, depth: u32) -> String {
        let a = self.value(ty, depth);
        if self.random.bool() {
            let b = self.operand(ty, depth);
            return self.shuffle(ty, [&a, &b], ty.lanes);
        }
        let (lane, index) = (self.operand(ty.lane(), depth), self.lane_index(ty));
        self.emit(format!("insertelement {ty} {a}, {} {lane}, i32 {index}", ty.lane()))
    }

    fn comparison(&mut self, result: Ty, depth: u32) -> String {
        let ty = self.related(result);
        let (a, b) = (self.value(ty, depth), self.operand(ty, depth));
        if ty.is_float {
            let (order, relation) = (self.one_of(&["o", "u"]), self.one_of(&["eq", "ne", "lt", "le", "gt", "ge"]));
            return self.emit(format!("fcmp {order}{relation} {ty} {a}, {b}"));
        }
        if ty.lanes == 0 && ty.bits.is_power_of_two() && (8..=64).contains(&ty.bits) && self.random.u32(..6) == 0 {
            let (pair, name) =
                (format!("{{{ty}, i1}}"), self.one_of(&["sadd", "uadd", "ssub", "usub", "smul", "umul"]));
            self.declarations.insert(format!("declare {pair} @llvm.{name}.with.overflow.{ty}({ty}, {ty})\n"));
            let both = self.emit(format!("call {pair} @llvm.{name}.with.overflow.{ty}({ty} {a}, {ty} {b})"));
            return self.emit(format!("extractvalue {pair} {both}, 1"));
        }
        let condition = self.one_of(&["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]);
        self.emit(format!("icmp {condition} {ty} {a}, {b}"))
    }

    fn float_operation(&mut self, ty: Ty, depth: u32) -> String {
        let (a, b) = (self.value(ty, depth), self.operand(ty, depth));
        let (name, count) = match self.random.u32(..12) {
            0 => return self.emit(format!("fneg {ty} {a}")),
            1 | 2 => (self.one_of(&["fabs", "sqrt", "floor", "ceil", "trunc", "round"]), 1),
            3 => (self.one_of(&["copysign", "minimum", "maximum"]), 2),
            4 => ("fma", 3),
            _ => {
                let operator = self.one_of(&["fadd", "fsub", "fmul", "fdiv"]);
                return self.emit(format!("{operator} {ty} {a}, {b}"));
            }
        };
        let (b, c) = (self.without_nans(ty, b), self.leaf(ty));
        self.intrinsic(ty, &format!("{name}.{}", ty.suffix()), &[(ty, &*a), (ty, &*b), (ty, &*c)][..count])
    }

    fn integer_operation(&mut self, ty: Ty, depth: u32) -> String {
        let (a, mut b) = (self.value(ty, depth), self.operand(ty, depth));
        let operator = match self.random.u32(..12) {
            0..=2 => {
                b = match self.random.u32(..3) {
                    0 => self.emit(format!("and {ty} {b}, {}", ty.splat((1 << ty.bits.ilog2()) - 1))),
                    _ => ty.splat(self.random.i128(0..ty.bits.into())),
                };
                self.one_of(&["shl", "lshr", "ashr"])
            }
            3 if ty.bits > 1 => {
                let above = self.emit(format!("add {ty} {b}, {}", ty.splat(1)));
                let is_safe = self.emit(format!("icmp ugt {ty} {above}, {}", ty.splat(1)));
                b = self.emit(format!("select {} {is_safe}, {ty} {b}, {ty} {}", ty.bools(), ty.splat(3)));
                self.one_of(&["sdiv", "udiv", "srem", "urem"])
            }
            _ => self.one_of(&["add", "add", "sub", "mul", "and", "or", "xor"]),
        };
        self.emit(format!("{operator} {ty} {a}, {b}"))
    }

    fn integer_intrinsic(&mut self, ty: Ty, depth: u32) -> String {
        let a = self.value(ty, depth);
        let (name, more) = match self.random.u32(..6) {
            0 => (self.one_of(&["ctpop", if ty.bits.is_multiple_of(16) { "bswap" } else { "bitreverse" }]), vec![]),
            1 => (self.one_of(&["abs", "ctlz", "cttz"]), vec![(int(1), "false".into())]),
            2 => {
                let b = if self.random.bool() { a.clone() } else { self.value(ty, depth) };
                (self.one_of(&["fshl", "fshr"]), vec![(ty, b), (ty, self.operand(ty, 0))])
            }
            3 => (self.one_of(&["sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"]), vec![(ty, self.operand(ty, depth))]),
            _ => (self.one_of(&["smin", "smax", "umin", "umax"]), vec![(ty, self.operand(ty, depth))]),
        };
        let arguments = Vec::from_iter([(ty, &*a)].into_iter().chain(more.iter().map(|(ty, value)| (*ty, &**value))));
        self.intrinsic(ty, &format!("{name}.{}", ty.suffix()), &arguments)
    }
}

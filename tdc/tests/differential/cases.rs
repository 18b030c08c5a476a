//! Every operation on one type, with its operands kept to where the result is defined.

use crate::types::{BFLOAT, DOUBLE, FLOAT, HALF, QUAD, Random, Ty, int};

/// Instructions that compute `%r` from `%a`, `%b` and `%c`.
pub struct Case {
    pub input: Ty,
    pub output: Ty,
    pub body: String,
}

struct Cases<'a> {
    ty: Ty,
    random: &'a mut Random,
    all: Vec<Case>,
}

pub fn cases_for(ty: Ty, random: &mut Random) -> Vec<Case> {
    let mut cases = Cases { ty, random, all: Vec::new() };
    if ty.is_float() {
        cases.float_arithmetic();
        cases.float_conversions();
    } else {
        cases.integer_arithmetic();
        cases.integer_conversions();
        cases.combinations();
    }
    cases.moves();
    if ty.lanes > 0 {
        cases.lanes();
        cases.shuffles();
    }
    cases.all
}

impl Cases<'_> {
    /// In `body`, `$T` is the input's type, `$B` its booleans, `$L` its lane and `$R` the output's type. `$S` is how an
    /// intrinsic names `$T`, and `$M` makes the booleans `%m`.
    fn add(&mut self, output: Ty, body: impl AsRef<str>) {
        let ty = self.ty;
        let test = if ty.is_float() { "%m = fcmp olt $T %b, %c" } else { "%m = icmp slt $T %b, %c" };
        let types = [("$T", ty), ("$B", ty.with(int(1))), ("$L", ty.times(0)), ("$R", output)];
        let body = body.as_ref().replace("$M", test).replace("$S", &ty.suffix()).replace("; ", "\n  ");
        let body = types.iter().fold(body, |body, (name, ty)| body.replace(name, &ty.to_string()));
        self.all.push(Case { input: ty, output, body });
    }

    /// For a `body` that computes the float `%f`, whose NaNs may be any.
    fn add_float(&mut self, output: Ty, body: impl AsRef<str>) {
        let (body, booleans) = (body.as_ref(), output.with(int(1)));
        self.add(
            output,
            format!("{body}; %nan = fcmp uno $R %f, %f; %r = select {booleans} %nan, $R zeroinitializer, $R %f"),
        );
    }

    fn integer_arithmetic(&mut self) {
        let (ty, bits, booleans) = (self.ty, self.ty.bits, self.ty.with(int(1)));
        for op in ["add", "sub", "mul", "and", "or", "xor"] {
            let constant = ty.splat(ty.times(0).edge_constant(self.random));
            self.add(ty, format!("%r = {op} $T %a, %b"));
            self.add(ty, format!("%r = {op} $T %a, {constant}"));
        }
        let count = if bits == 1 {
            "%n = and $T %b, zeroinitializer".into()
        } else {
            format!("%n = urem $T %b, {}", ty.splat(bits))
        };
        for op in ["shl", "lshr", "ashr"] {
            self.add(ty, format!("{count}; %r = {op} $T %a, %n"));
            for by in [0, self.random.below(bits), bits - 1] {
                self.add(ty, format!("%r = {op} $T %a, {}", ty.splat(by)));
            }
        }
        let (one, minus_one) = (ty.splat(1), ty.splat(-1));
        let safe = format!(
            "%up = sub $T %b, {minus_one}; %bad = icmp ule $T %up, {one}; %d = select $B %bad, $T {one}, $T %b"
        );
        for op in ["udiv", "urem", "sdiv", "srem"].into_iter().filter(|_| bits > 1) {
            self.add(ty, format!("{safe}; %r = {op} $T %a, %d"));
            for by in [3, 7, 8, 2 + self.random.below(126)].into_iter().filter(|_| (8..=128).contains(&bits)) {
                self.add(ty, format!("%r = {op} $T %a, {}", ty.splat(by)));
            }
        }
        for op in ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"] {
            self.add(ty, format!("%r = call $T @llvm.{op}.$S($T %a, $T %b)"));
        }
        for op in ["sshl.sat", "ushl.sat"] {
            self.add(ty, format!("{count}; %r = call $T @llvm.{op}.$S($T %a, $T %n)"));
        }
        for op in ["ctpop", "bitreverse", "bswap"].into_iter().filter(|&op| op != "bswap" || bits % 16 == 0) {
            self.add(ty, format!("%r = call $T @llvm.{op}.$S($T %a)"));
        }
        for op in ["abs", "ctlz", "cttz"] {
            self.add(ty, format!("%r = call $T @llvm.{op}.$S($T %a, i1 false)"));
        }
        // llc has no remainder for the count of a longer one.
        for op in ["fshl", "fshr"].into_iter().filter(|_| bits <= 128 || bits.is_power_of_two()) {
            let constant = ty.splat(ty.times(0).edge_constant(self.random));
            for rest in
                ["%b, $T %c", "%a, $T %c", &format!("%b, $T {constant}"), &format!("%a, $T {}", ty.splat(bits / 2))]
            {
                self.add(ty, format!("%r = call $T @llvm.{op}.$S($T %a, $T {rest})"));
            }
        }
        for op in ["sadd", "uadd", "ssub", "usub", "smul", "umul"] {
            let call = format!("%p = call {{$T, $B}} @llvm.{op}.with.overflow.$S($T %a, $T %b)");
            self.add(booleans, format!("{call}; %r = extractvalue {{$T, $B}} %p, 1"));
        }
        for condition in ["eq", "ne", "slt", "sge", "sgt", "sle", "ult", "uge", "ugt", "ule"] {
            self.add(booleans, format!("%r = icmp {condition} $T %a, %b"));
            self.add(ty, format!("%m = icmp {condition} $T %a, zeroinitializer; %r = select $B %m, $T %b, $T %c"));
        }
    }

    fn integer_conversions(&mut self) {
        let ty = self.ty;
        for bits in [1, 5, 8, 16, 32, 64, 128, 150] {
            for op in if bits < ty.bits { &["trunc"][..] } else { &["zext", "sext"] }.iter().filter(|_| bits != ty.bits)
            {
                self.add(ty.with(int(bits)), format!("%r = {op} $T %a to $R"));
            }
        }
        for float in [HALF, BFLOAT, FLOAT, DOUBLE, QUAD].into_iter().filter(|&float| float != BFLOAT || ty.bits <= 32) {
            // Beyond 128 bits, llc mistakes a result that overflows, and an unsigned operand with its top bit set.
            if ty.bits > 128 && float.bits >= 64 {
                self.add(ty.with(float), "%r = sitofp $T %a to $R");
                self.add(ty.with(float), "%x = lshr $T %a, 1; %r = uitofp $T %x to $R");
            }
            for op in ["sitofp", "uitofp"].into_iter().filter(|_| ty.bits <= 128) {
                self.add(ty.with(float), format!("%r = {op} $T %a to $R"));
            }
        }
    }

    /// What a target may do in one instruction.
    fn combinations(&mut self) {
        let (ty, wide) = (self.ty, self.ty.with(int(2 * self.ty.bits)));
        if ![8, 16, 32].contains(&ty.bits) {
            return;
        }
        let (by, all) = (ty.splat(1 + self.random.below(ty.bits - 1)), ty.splat(-1));
        for (inner, outer) in [("mul $T %b, %c", "add"), ("mul $T %b, %c", "sub"), ("and $T %b, %c", "xor")] {
            self.add(ty, format!("%x = {inner}; %r = {outer} $T %a, %x"));
        }
        for (inner, by, outer) in
            [("lshr", &by, "add"), ("ashr", &by, "add"), ("xor", &all, "and"), ("xor", &all, "or")]
        {
            self.add(ty, format!("%x = {inner} $T %b, {by}; %r = {outer} $T %a, %x"));
        }
        for extend in ["zext", "sext"] {
            let [x, y, z] =
                [("x", "a"), ("y", "b"), ("z", "c")].map(|(to, from)| format!("%{to} = {extend} $T %{from} to {wide}"));
            let (far, by) = (wide.splat(ty.bits), wide.splat(1 + self.random.below(ty.bits - 1)));
            for op in ["add", "sub", "mul"] {
                self.add(wide, format!("{x}; {y}; %r = {op} $R %x, %y"));
                self.add(wide, format!("{x}; {y}; {z}; %p = mul $R %x, %y; %r = {op} $R %z, %p"));
                self.add(wide, format!("{x}; {y}; %p = shl $R %x, {by}; %r = {op} $R %p, %y"));
                for count in [&far, &by] {
                    self.add(ty, format!("{x}; {y}; %p = {op} {wide} %x, %y; %s = lshr {wide} %p, {count}; %r = trunc {wide} %s to $T"));
                }
            }
            let (widest, one) = (ty.with(int(4 * ty.bits)), wide.splat(1));
            self.add(widest, format!("%x = {extend} $T %a to $R; %y = {extend} $T %b to $R; %r = mul $R %x, %y"));
            for factor in [-1i64 << (ty.bits - 1), (1 << ty.bits) - 1, 1 << ty.bits] {
                self.add(wide, format!("{x}; %r = mul $R %x, {}", wide.splat(factor)));
            }
            for sum in ["add $W %x, %y", "add $W %u, %y", &format!("add $W %v, {one}")] {
                let terms = format!("%u = add $W %x, {one}; %v = add $W %x, %y; %s = {sum}");
                let body = format!("{x}; {y}; {terms}; %h = lshr $W %s, {one}; %r = trunc $W %h to $T");
                self.add(ty, body.replace("$W", &wide.to_string()));
            }
            self.add(
                wide,
                format!("{x}; {y}; %d = sub $R %x, %y; %r = call $R @llvm.abs.{}($R %d, i1 false)", wide.suffix()),
            );
        }
    }

    fn float_arithmetic(&mut self) {
        let (ty, booleans) = (self.ty, self.ty.with(int(1)));
        for op in ["fadd", "fsub", "fmul", "fdiv", "frem"] {
            self.add_float(ty, format!("%f = {op} $T %a, %b"));
        }
        self.add(ty, "%r = fneg $T %a");
        self.add(ty, "%r = call $T @llvm.copysign.$S($T %a, $T %b)");
        for op in ["fabs", "sqrt", "floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint", "sin", "exp2"] {
            self.add_float(ty, format!("%f = call $T @llvm.{op}.$S($T %a)"));
        }
        for op in ["minimum", "maximum", "pow"].into_iter().filter(|&op| op == "pow" || ty.bits < 128) {
            self.add_float(ty, format!("%f = call $T @llvm.{op}.$S($T %a, $T %b)"));
        }
        for op in ["minnum", "maxnum", "minimumnum", "maximumnum"] {
            self.add_float(ty, format!("%x = call $T @llvm.{op}.$S($T %a, $T %b); %f = fadd $T %x, zeroinitializer"));
        }
        // llc rounds twice for 16 bits.
        if ty.bits > 16 {
            self.add_float(ty, "%f = call $T @llvm.fma.$S($T %a, $T %b, $T %c)");
            self.add_float(ty, "%x = fneg $T %a; %f = call $T @llvm.fma.$S($T %x, $T %b, $T %c)");
        }
        for condition in "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true".split(' ') {
            self.add(booleans, format!("%r = fcmp {condition} $T %a, %b"));
            self.add(ty, format!("%m = fcmp {condition} $T %a, zeroinitializer; %r = select $B %m, $T %b, $T %c"));
        }
        for classes in [3, 0x204, 0x60, self.random.below(1024)] {
            self.add(booleans, format!("%r = call $B @llvm.is.fpclass.$S($T %a, i32 {classes})"));
        }
    }

    fn float_conversions(&mut self) {
        let ty = self.ty;
        for other in [HALF, BFLOAT, FLOAT, DOUBLE, QUAD].into_iter().filter(|other| other.bits != ty.bits) {
            // llc has no way between these two.
            if !matches!((ty.times(0), other), (QUAD, BFLOAT) | (BFLOAT, QUAD)) {
                let op = if other.bits < ty.bits { "fptrunc" } else { "fpext" };
                // llc turns some NaNs of a double into a bfloat's zero.
                let test = if (ty.times(0), other) == (DOUBLE, BFLOAT) { "uno" } else { "false" };
                let operand = format!("%m = fcmp {test} $T %a, %a; %x = select $B %m, $T zeroinitializer, $T %a");
                self.add_float(ty.with(other), format!("{operand}; %f = {op} $T %x to $R"));
            }
        }
        for bits in [1, 8, 16, 23, 32, 64, 128, 150] {
            let output = ty.with(int(bits));
            for op in ["fptosi", "fptoui"] {
                if bits <= 128 {
                    self.add(output, format!("%r = call $R @llvm.{op}.sat.{}.$S($T %a)", output.suffix()));
                }
                let (limit, whole) = (2f64.powi(bits as i32 - 1).to_bits(), ty.with(DOUBLE));
                let widen = match ty.bits {
                    64 => "bitcast",
                    128 => "fptrunc",
                    _ => "fpext",
                };
                let (limit, tested) =
                    (whole.splat(format_args!("{limit:#018x}")), if op == "fptosi" { "%a" } else { "%p" });
                self.add(output, format!(
                    "%p = call $T @llvm.fabs.$S($T %a); %w = {widen} $T %p to {whole}; %m = fcmp olt {whole} %w, {limit}; \
                     %x = select $B %m, $T {tested}, $T zeroinitializer; %r = {op} $T %x to $R"));
            }
        }
    }

    fn moves(&mut self) {
        let ty = self.ty;
        for constant in [ty.edge_constant(self.random), ty.splat(ty.times(0).edge_constant(self.random))] {
            self.add(ty, format!("%r = freeze $T {constant}"));
        }
        let flag = "%byte = load i8, ptr %pc; %k = icmp slt i8 %byte, 3";
        self.add(ty, format!("{flag}; %r = select i1 %k, $T %a, $T %b"));
        self.add(ty, "$M; %r = select $B %m, $T %a, $T %b");
        self.add(ty, format!(
            "{flag}; $M; br i1 %k, label %one, label %end; one:; %n = xor $B %m, {}; br label %end; end:; \
             %x = phi $T [%a, %start], [%b, %one]; %y = phi $B [%m, %start], [%n, %one]; %r = select $B %y, $T %x, $T %c",
            ty.with(int(1)).splat("true")));
        self.add(ty, format!("%r = call $T @last.$S({}$T %a)", "$T %b, ".repeat(crate::IGNORED_ARGUMENTS)));
        for other in [int(1), int(8), int(16), int(32), int(64), FLOAT, DOUBLE] {
            // On x86-64, llc turns the bits of a bfloat into all ones.
            let is_comparable = (ty, other) != (BFLOAT, int(1));
            if is_comparable && ty.total_bits().is_multiple_of(other.bits) && ty.total_bits() / other.bits <= 64 {
                let other = other.times(ty.total_bits() / other.bits);
                self.add(other, "$M; %x = select $B %m, $T %a, $T %b; %y = bitcast $T %x to $R; %r = freeze $R %y");
            }
        }
        self.add(
            int(ty.total_bits()),
            "$M; %x = select $B %m, $T %a, $T %b; %y = bitcast $T %x to $R; %r = add $R %y, 1",
        );
    }

    fn lanes(&mut self) {
        let (ty, lane, lanes) = (self.ty, self.ty.times(0), self.ty.lanes);
        let index = format!("%byte = load i8, ptr %pc; %wide = zext i8 %byte to i32; %i = urem i32 %wide, {lanes}");
        let (some, other) = (self.random.below(lanes), self.random.below(lanes));
        for at in ["0".into(), some.to_string(), "%i".into()] {
            self.add(lane, format!("{index}; %r = extractelement $T %a, i32 {at}"));
            self.add(
                ty,
                format!("{index}; %x = extractelement $T %b, i32 {other}; %r = insertelement $T %a, $L %x, i32 {at}"),
            );
            self.add(int(1), format!("{index}; $M; %r = extractelement $B %m, i32 {at}"));
        }
        let first = "%x = extractelement $T %b, i32 0; %y = insertelement $T poison, $L %x, i32 0";
        self.add(ty, format!("{first}; %r = shufflevector $T %y, $T poison, <{lanes} x i32> zeroinitializer"));
        let booleans = ty.with(int(1));
        for op in ["and", "or", "xor"] {
            self.add(int(1), format!("$M; %r = call i1 @llvm.vector.reduce.{op}.{}($B %m)", booleans.suffix()));
        }
        self.add(int(lanes), "$M; %r = bitcast $B %m to $R");
        if ty.is_float() {
            for op in ["fadd", "fmul"].into_iter().filter(|_| ty.bits > 16) {
                self.add_float(lane, format!("{first}; %f = call $L @llvm.vector.reduce.{op}.$S($L %x, $T %a)"));
            }
            for op in ["fmin", "fmax", "fminimum", "fmaximum"].into_iter().filter(|_| ty.bits < 128) {
                self.add_float(
                    lane,
                    format!("%x = call $L @llvm.vector.reduce.{op}.$S($T %a); %f = fadd $L %x, zeroinitializer"),
                );
            }
            return;
        }
        for op in ["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"] {
            self.add(lane, format!("%r = call $L @llvm.vector.reduce.{op}.$S($T %a)"));
        }
        for extend in ["zext", "sext"].into_iter().filter(|_| ty.bits < 64) {
            self.add(int(64), format!("%x = extractelement $T %a, i32 {some}; %r = {extend} $L %x to i64"));
        }
    }

    fn shuffles(&mut self) {
        let (ty, n) = (self.ty, self.ty.lanes);
        let (some, odd) = (self.random.below(n), self.random.below(2));
        let regular: [(u32, &dyn Fn(u32) -> u32); 13] = [
            (n, &|i| i + some),
            (n, &|i| (i + some) % n),
            (n, &|i| n - 1 - i),
            (n, &|i| i ^ 1),
            (n, &|_| some),
            (n, &|i| 2 * i + odd),
            (n, &|i| (i & !1) + odd + i % 2 * n),
            (n, &|i| if i == some { n } else { i }),
            (2 * n, &|i| i),
            (2 * n, &|i| i / 2 + i % 2 * n),
            (2 * n, &|i| i / 4 + i % 4 * (n / 2)),
            (n.div_ceil(2), &|i| 4 * i + some % 4),
            (n.div_ceil(2), &|i| i + n / 2),
        ];
        let mut masks: Vec<Vec<u32>> = regular.iter().map(|(length, lane)| (0..*length).map(lane).collect()).collect();
        for count in (2..=4).filter(|&count| n.is_multiple_of(count)) {
            masks.push((0..n / count).map(|i| count * i + some % count).collect());
            masks.push((0..count * n / 2).map(|i| i / count + i % count * (n / 2)).collect());
        }
        for (length, limit) in [(n, n), (n, 2 * n), (1 + self.random.below(2 * n), 2 * n)] {
            masks.push((0..length).map(|_| self.random.below(limit)).collect());
        }
        for (mask, position) in masks.iter().zip(0..) {
            let lanes: Vec<_> = mask.iter().map(|lane| format!("i32 {}", lane % (2 * n))).collect();
            let (length, mask) = (mask.len() as u32, format!("<{} x i32> <{}>", mask.len(), lanes.join(", ")));
            self.add(ty.times(length), format!("%r = shufflevector $T %a, $T %b, {mask}"));
            if position % 5 == 0 {
                self.add(int(1).times(length), format!("$M; %r = shufflevector $B %m, $B zeroinitializer, {mask}"));
            }
        }
    }
}

//! Calls of the target's intrinsics, which its rules match by name.

use super::Selector;
use crate::ir::{self, Value, with_fewer_suffixes};
use crate::machine::{Operand, VReg};
use crate::{Error, Result};
use smallvec::SmallVec;

impl Selector<'_> {
    /// A rule's root is the first result, or the call itself if it has none.
    pub(super) fn intrinsic(&mut self, value: Value) -> Result<()> {
        let ir = self.view.ir;
        let (call, name) = (ir.calls[ir[value].call()], ir.callee_name(self.view.module, &ir[value]));
        let arguments: SmallVec<Value, 8> = ir.arguments[call.arguments].iter().map(|own| own.value).collect();
        let root = ir.arguments[call.results].first().map_or(value, |first| first.value);
        let result = if root == value { VReg::NONE } else { self.register(root).vreg() };
        let rules = with_fewer_suffixes(&name).find_map(|name| self.target.selection.intrinsic(name));
        match rules {
            Some(rules) if (rules.select)(self, root, &arguments, result) => Ok(()),
            Some(_) => Err(Error::unsupported(format_args!("the intrinsic `{name}` with these operands and features"))),
            None => Err(Error::unsupported(format_args!("the intrinsic `{name}`"))),
        }
    }

    fn results(&self, root: Value) -> &[ir::Argument] {
        let ir = self.view.ir;
        &ir.arguments[ir.calls[ir[root].call()].results]
    }

    /// Whether the intrinsic whose root this is has `count` results, all of one class.
    pub fn has_results(&self, root: Value, count: usize) -> bool {
        let results = self.results(root);
        let class = |value| (self.target.selection.class_of)(self.view.ty(value));
        results.len() == count && results.iter().all(|result| class(result.value) == class(root))
    }

    pub fn other_result(&mut self, root: Value, index: usize) -> Operand {
        self.register(self.results(root)[index].value)
    }
}

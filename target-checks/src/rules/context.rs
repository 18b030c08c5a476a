//! A rule of one of the target's own operations fires only when another rule calls that operation, so its tree is
//! grafted into a caller's.

use fastrand::Rng;
use tdgen::rules::outline::{Head, OperationCall, Outline, Tree};

/// How many callers may stand between a rule and the IR.
const DEEPEST: usize = 3;

pub struct Callers<'a>(Vec<(&'a Tree, &'a OperationCall)>);

impl<'a> Callers<'a> {
    pub fn new(rules: &'a [Outline]) -> Self {
        Callers(rules.iter().flat_map(|rule| rule.calls.iter().map(|call| (&rule.tree, call))).collect())
    }

    /// A tree of the IR's operations alone, in which `tree` may fire. None if this try chose callers that do not fit.
    pub fn around(&self, tree: &Tree, random: &mut Rng) -> Option<Tree> {
        let mut tree = tree.clone();
        for depth in 0..=DEEPEST {
            let Head::Target(name) = &tree.head else { return Some(tree) };
            let (caller, call) = random.choice(Vec::from_iter(self.0.iter().filter(|(_, call)| call.name == *name)))?;
            let mut caller = (*caller).clone();
            rename(&mut caller, depth);
            for (arg, passed) in tree.args.iter().zip(&call.args) {
                let Some((way, ty)) = passed else { continue };
                let place = way.iter().try_fold(&mut caller, |tree, &index| tree.args.get_mut(index))?;
                place.ty = place.ty.or(*ty);
                graft(place, arg)?;
            }
            tree = caller;
        }
        None
    }
}

fn rename(tree: &mut Tree, depth: usize) {
    tree.name = tree.name.take().map(|name| format!("{name} {depth}"));
    tree.args.iter_mut().for_each(|arg| rename(arg, depth));
}

/// Makes `place` match `tree` as well.
fn graft(place: &mut Tree, tree: &Tree) -> Option<()> {
    fn agree<T: PartialEq + Copy>(a: Option<T>, b: Option<T>) -> Option<Option<T>> {
        a.zip(b).is_none_or(|(a, b)| a == b).then_some(a.or(b))
    }
    let (ty, number) = (agree(place.ty, tree.ty)?, agree(place.number, tree.number)?);
    match (&place.head, &tree.head) {
        (Head::Any, _) => *place = Tree { name: place.name.take(), ..tree.clone() },
        (_, Head::Any) | (Head::Constant, Head::Constant) => {}
        (Head::Op(own), _) if tree.is_op(&own.name) => {
            place.args.iter_mut().zip(&tree.args).try_for_each(|(place, tree)| graft(place, tree))?
        }
        _ => return None,
    }
    (place.ty, place.number) = (ty, number);
    Some(())
}

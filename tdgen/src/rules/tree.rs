//! Merges an ordered list of rules into nested `match`es. No rule is written twice: what fails inside a `match` falls
//! through to the rules after it (Le Fessant and Maranget, 2001).

use super::mentions;
use indexmap::IndexMap;
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

/// The way from the root of a pattern to one of its values, by operand numbers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(Vec<usize>);

impl Path {
    pub fn child(&self, index: usize) -> Path {
        Path([&self.0[..], &[index]].concat())
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The values between it and the root.
    pub fn ancestors(&self) -> Vec<Path> {
        (1..self.0.len()).map(|length| Path(self.0[..length].to_vec())).collect()
    }
}

/// The variable that holds the value.
impl ToTokens for Path {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        format_ident!("v{}", self.0.iter().map(usize::to_string).collect::<String>()).to_tokens(tokens);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aspect {
    Op,
    Type,
    Immediate,
    Bits,
    /// The number in each lane of a constant vector.
    Lane,
    /// A number passed to one of the target's operations.
    Argument,
    /// Whether the scalar unit of a machine with waves computes it.
    Unit,
}

impl Aspect {
    pub fn of(self, path: &Path) -> TokenStream {
        match self {
            Aspect::Op if path.is_root() => quote!(cx.root_op(#path)),
            Aspect::Op => quote!(cx.op(#path)),
            Aspect::Type => quote!(cx.ty(#path)),
            Aspect::Immediate => quote!(cx.immediate(#path)),
            Aspect::Bits => quote!(cx.bits(#path)),
            Aspect::Lane => quote!(cx.first_lane(#path)),
            Aspect::Argument => quote!(#path),
            Aspect::Unit => quote!(cx.is_scalar(#path)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Test {
    pub path: Path,
    pub aspect: Aspect,
    /// A Rust pattern.
    pub is: String,
}

impl Test {
    fn shares_subject(&self, other: &Test) -> bool {
        self.aspect == other.aspect && self.path == other.path
    }
}

/// The tests still to make, and the code to run once they pass. That code returns unless it `may_fail`.
#[derive(Clone)]
pub struct Branch<'a> {
    pub tests: Vec<&'a Test>,
    pub code: &'a TokenStream,
    pub may_fail: bool,
}

impl Branch<'_> {
    fn excludes(&self, other: &Branch) -> bool {
        self.tests.iter().any(|own| other.tests.iter().any(|test| own.shares_subject(test) && own.is != test.is))
    }
}

/// Statements that run the first of `branches` whose tests pass.
pub fn tree(mut branches: Vec<Branch>) -> TokenStream {
    let mut code = TokenStream::new();
    while let Some(first) = branches.first() {
        let Some(&subject) = first.tests.first() else {
            code.extend(first.code.clone());
            if !branches.remove(0).may_fail {
                break;
            }
            continue;
        };
        let mut arms: IndexMap<&str, Vec<Branch>> = IndexMap::new();
        let mut later: Vec<Branch> = Vec::new();
        for mut branch in branches {
            match branch.tests.iter().position(|test| test.shares_subject(subject)) {
                Some(index) if later.iter().all(|skipped| skipped.excludes(&branch)) => {
                    let test = branch.tests.remove(index);
                    arms.entry(&test.is).or_default().push(branch);
                }
                _ => later.push(branch),
            }
        }
        code.extend(switch(subject, arms));
        branches = later;
    }
    code
}

fn switch(subject: &Test, arms: IndexMap<&str, Vec<Branch>>) -> TokenStream {
    let mut merged: IndexMap<String, (Vec<TokenStream>, TokenStream)> = IndexMap::new();
    for (case, branches) in arms {
        let body = tree(branches);
        let body = if subject.aspect == Aspect::Op { with_operands(&subject.path, body) } else { body };
        let case = case.parse().expect("a test is a Rust pattern");
        merged.entry(body.to_string()).or_insert((Vec::new(), body)).0.push(case);
    }
    let arms = merged.values().map(|(cases, body)| quote!(#(#cases)|* => { #body }));
    let subject = subject.aspect.of(&subject.path);
    quote!(match #subject { #(#arms)* _ => {} })
}

/// `body`, after variables for the operands of the value at `path`, if it needs any.
pub fn with_operands(path: &Path, body: TokenStream) -> TokenStream {
    let children: Vec<_> = (0..3).map(|index| path.child(index).to_token_stream()).collect();
    let names: Vec<_> = children.iter().map(TokenStream::to_string).collect();
    if mentions(&body, &|name| names.iter().any(|own| own == name)) {
        quote!(let [#(#children),*] = cx.args(#path); #body)
    } else {
        body
    }
}

//! The functions that both JITs compile: from two integers to one, over mutable variables.

#[derive(Clone, Copy)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Xor,
    And,
    Shr,
}

#[derive(Clone, Copy)]
pub enum Operand {
    Variable(usize),
    Number(i64),
}

pub enum Statement {
    /// `target = left operator right`
    Assign { target: usize, left: usize, operator: Operator, right: Operand },
    /// `if left < right { then } else { otherwise }`
    If { left: usize, right: usize, then: Vec<Statement>, otherwise: Vec<Statement> },
    Repeat { times: i64, body: Vec<Statement> },
}

/// Even variables start as the first parameter, and odd ones as the second. The result is the sum of them all.
pub struct Program {
    pub variables: usize,
    pub body: Vec<Statement>,
}

impl Program {
    /// The same program each time, of this many assignments. With `has_flow` they are in branches and loops.
    pub fn new(variables: usize, assignments: usize, has_flow: bool) -> Self {
        let mut generator = Generator { state: 1, variables };
        Program { variables, body: generator.statements(assignments, if has_flow { 3 } else { 0 }) }
    }
}

struct Generator {
    state: u64,
    variables: usize,
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    fn statements(&mut self, mut assignments: usize, depth: u32) -> Vec<Statement> {
        let mut statements = Vec::new();
        while assignments > 0 {
            let (left, right) = (self.below(self.variables), self.below(self.variables));
            let size = if depth > 0 && self.below(4) == 0 { (2 + self.below(8 << depth)).min(assignments) } else { 1 };
            assignments -= size;
            statements.push(match self.below(3) {
                _ if size == 1 => self.assignment(left, right),
                0 => Statement::Repeat { times: 2 + self.below(9) as i64, body: self.statements(size, depth - 1) },
                _ => {
                    let [then, otherwise] = [size - size / 2, size / 2].map(|size| self.statements(size, depth - 1));
                    Statement::If { left, right, then, otherwise }
                }
            });
        }
        statements
    }

    fn assignment(&mut self, left: usize, right: usize) -> Statement {
        use Operator::*;
        let operator = [Add, Add, Add, Sub, Mul, Xor, Xor, And, Shr][self.below(9)];
        let right = match operator {
            Shr => Operand::Number(1 + self.below(5) as i64),
            And => Operand::Number(!(1 << self.below(20))),
            _ if left == right || self.below(3) == 0 => Operand::Number(1 + 2 * self.below(500) as i64),
            _ => Operand::Variable(right),
        };
        // Most results build on the old value, so few are dead.
        Statement::Assign { target: if self.below(8) == 0 { self.below(self.variables) } else { left }, left, operator, right }
    }
}

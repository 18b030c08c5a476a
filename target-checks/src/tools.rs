//! The outside tools that `[checks]` names, and the program that runs cases.

use std::fmt::Write;
use std::process::Command;
use tdgen::mistake::Mistake;
use tdgen::model::Model;
use tempfile::TempDir;

/// The memory that a case works on.
pub const FRAME_BYTES: usize = 384;

/// What became of a case: the signal that stopped it, if any, and its frame.
pub struct Outcome {
    pub signal: u8,
    pub frame: Vec<u8>,
}

/// Each tool is a program and its first arguments; none if the description names none.
pub struct Tools {
    pub assembler: Vec<String>,
    pub c_compiler: Vec<String>,
    pub front_end: Vec<String>,
    emulator: Vec<String>,
    pub emulator_faults: Vec<String>,
    folder: TempDir,
}

impl Tools {
    pub fn new(model: &Model) -> Result<Tools, Mistake> {
        let tool = |key| {
            let words = model.description.get("checks").map_or(Ok(Vec::new()), |checks| checks.words_at(key))?;
            Ok(words.into_iter().map(|word| word.text).collect())
        };
        let folder = tempfile::tempdir().expect("there is a folder for temporary files");
        Ok(Tools {
            assembler: tool("assembler")?,
            c_compiler: tool("c_compiler")?,
            front_end: tool("front_end")?,
            emulator: tool("emulator")?,
            emulator_faults: tool("emulator_faults")?,
            folder,
        })
    }

    pub fn can_run(&self) -> bool {
        !self.emulator.is_empty() && !self.c_compiler.is_empty()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<(), String> {
        std::fs::write(self.folder.path().join(name), contents).map_err(|error| format!("cannot write {name}: {error}"))
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>, String> {
        std::fs::read(self.folder.path().join(name)).map_err(|error| format!("cannot read {name}: {error}"))
    }

    /// Runs `tool` among the files written so far. The error has all that it complained of.
    pub fn run(&self, tool: &[String], arguments: &[&str]) -> Result<(), String> {
        let output = Command::new(&tool[0]).args(&tool[1..]).args(arguments).current_dir(&self.folder).output();
        let output = output.map_err(|error| format!("cannot run `{}`, which `[checks]` names: {error}", tool[0]))?;
        if output.status.success() {
            return Ok(());
        }
        Err(format!("`{}` failed ({}):\n{}", tool.join(" "), output.status, String::from_utf8_lossy(&output.stderr)))
    }

    /// Links `objects`, which define the functions `names`, and runs each of `runs`: a function's position, and a frame.
    pub fn run_cases(
        &self,
        objects: &[String],
        names: &[String],
        runs: &[(usize, &[u8])],
    ) -> Result<Vec<Outcome>, String> {
        let mut table = names.iter().fold(String::new(), |table, name| table + "Case " + name + ";\n");
        writeln!(table, "static Case *const cases[] = {{{}}};", names.join(",\n")).expect("a string takes any text");
        self.write("cases.h", format!("enum {{ FRAME_BYTES = {FRAME_BYTES} }};\n{table}"))?;
        self.write("driver.c", include_str!("driver.c"))?;
        let objects = objects.iter().map(String::as_str);
        self.run(&self.c_compiler, &Vec::from_iter(objects.chain(["driver.c", "-lm", "-o", "program"])))?;
        let records =
            runs.iter().flat_map(|&(case, frame)| (case as u32).to_le_bytes().into_iter().chain(frame.iter().copied()));
        self.write("input", Vec::from_iter(records))?;
        self.run(&self.emulator, &["./program"])?;
        let output = self.read("output")?;
        if output.len() != runs.len() * (FRAME_BYTES + 1) {
            return Err(format!("the program ran {} of its {} cases", output.len() / (FRAME_BYTES + 1), runs.len()));
        }
        Ok(output
            .chunks(FRAME_BYTES + 1)
            .map(|record| Outcome { signal: record[0], frame: record[1..].to_vec() })
            .collect())
    }
}

//! piglit's files: a program, and a comment that lists its tests.

use crate::gpu::opencl;
use crate::shell::{command, run, stem};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

pub struct File {
    pub name: String,
    path: PathBuf,
    config: Section,
    /// Each has the keys of `config` too.
    pub tests: Vec<Section>,
}

#[derive(Clone, Default)]
pub struct Section(Vec<(String, String)>);

impl Section {
    pub fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).last()
    }
}

/// The paths of the execution tests, by name.
pub fn paths() -> Result<Vec<PathBuf>> {
    let mut find = command!("find", opencl::unpacked("piglit")?, "-regextype", "egrep", "-regex");
    let listed = run(find.arg(r".*/(tests/cl/program/execute|generated_tests/cl)/.*\.(cl|program_test)"))?;
    let mut paths = Vec::from_iter(listed.lines().map(PathBuf::from));
    paths.sort_by_key(|path| stem(path));
    Ok(paths)
}

impl File {
    pub fn read(path: &Path) -> Result<File> {
        let text = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
        let comment = text.split_once("/*!").and_then(|(_, rest)| rest.split_once("!*/"));
        let joined = comment.map_or(text.as_str(), |(comment, _)| comment).replace("\\\n", " ");
        let mut file = File { name: stem(path), path: path.into(), config: Section::default(), tests: Vec::new() };
        for line in joined.lines().map(|line| line.split('#').next().unwrap_or_default().trim()) {
            if line == "[test]" {
                file.tests.push(file.config.clone());
            } else if let Some((key, value)) = line.split_once(':') {
                let section = file.tests.last_mut().unwrap_or(&mut file.config);
                section.0.push((key.trim().to_owned(), value.trim().to_owned()));
            }
        }
        Ok(file)
    }

    pub fn bitcode(&self, processor: &str) -> Result<PathBuf> {
        let other = self.config.get("program_source_file").map(|name| self.path.with_file_name(name));
        let mut flags = shlex::split(self.config.get("build_options").unwrap_or_default()).context("build_options")?;
        flags.extend((self.config.get("clc_version_min") == Some("20")).then(|| "-cl-std=CL2.0".to_owned()));
        let mut kernels = Vec::from_iter(self.tests.iter().filter_map(|test| test.get("kernel_name")));
        kernels.dedup();
        let name = format!("piglit/{}", self.name);
        opencl::bitcode(processor, &name, other.as_ref().unwrap_or(&self.path), &flags, &kernels)
    }
}

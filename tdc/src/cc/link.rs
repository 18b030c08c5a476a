//! Compiles the bitcode on a linker's command line, in archives too.

use super::jobs::Job;
use super::{Result, compile};
use crate::Compiler;
use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use object::read::archive::{ArchiveFile, ArchiveMember};
use object::{ReadCache, ReadRef};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const BITCODE: &[u8] = b"BC\xc0\xde";

/// Replaces each input that holds bitcode with one in `folder` that holds objects.
pub fn compile_inputs(mut compiler: Compiler, job: &mut Job, folder: &Path) -> Result<()> {
    compiler.options.optimize = job.suffix("-plugin-opt=O") != Some("0");
    (compiler.options.function_sections, compiler.options.data_sections) = (true, true);
    let searched = job.arguments.iter().enumerate().filter_map(|(position, own)| match own.as_bytes() {
        b"-L" => job.arguments.get(position + 1).map(PathBuf::from),
        other => Some(OsStr::from_bytes(other.strip_prefix(b"-L")?).into()),
    });
    let searched: Vec<PathBuf> = searched.collect();
    let (mut arguments, mut is_static) = (std::mem::take(&mut job.arguments).into_iter(), false);
    while let Some(argument) = arguments.next() {
        let mut input = None;
        match argument.as_bytes() {
            b"-plugin" => {
                arguments.next();
                continue;
            }
            b"-o" => {
                job.arguments.extend([argument].into_iter().chain(arguments.next()));
                continue;
            }
            flag if flag.starts_with(b"-plugin-opt=") || flag.starts_with(b"--plugin-opt=") => continue,
            b"-static" | b"-Bstatic" => is_static = true,
            b"-Bdynamic" => is_static = false,
            [b'-', b'l', name @ ..] => input = find_library(name, &searched, is_static),
            [b'-', ..] => {}
            _ => input = Some(PathBuf::from(&argument)).filter(|path| path.is_file()),
        }
        // Linker scripts and options match inputs by their names, so each keeps its own.
        let own_folder = folder.join(job.arguments.len().to_string());
        let compiled = input.map(|input| compile_input(&compiler, &input, &own_folder)).transpose()?.flatten();
        job.arguments.push(compiled.map_or(argument, OsString::from));
    }
    Ok(())
}

fn find_library(name: &[u8], searched: &[PathBuf], is_static: bool) -> Option<PathBuf> {
    let kinds: &[&[u8]] = if is_static { &[b".a"] } else { &[b".so", b".a"] };
    let names: Vec<_> = match name {
        [b':', exact @ ..] => vec![exact.to_vec()],
        _ => kinds.iter().map(|kind| [b"lib", name, kind].concat()).collect(),
    };
    let mut paths = searched.iter().flat_map(|folder| names.iter().map(|name| folder.join(OsStr::from_bytes(name))));
    paths.find(|path| path.is_file())
}

fn compile_input(compiler: &Compiler, input: &Path, folder: &Path) -> Result<Option<PathBuf>> {
    let failed = |error: &dyn std::fmt::Display| format!("{}: {error}", input.display());
    let file = &ReadCache::new(File::open(input).map_err(|error| failed(&error))?);
    let mut bytes = Vec::new();
    if file.read_bytes_at(0, 4) == Ok(BITCODE) {
        let bitcode = fs::read(input).map_err(|error| failed(&error))?;
        bytes = compile(compiler, &bitcode, &input.display())?.to_bytes();
    } else if let Ok(archive) = ArchiveFile::parse(file) {
        let members = archive.members().collect::<object::Result<Vec<_>>>().map_err(|error| failed(&error))?;
        let read = |member: &ArchiveMember| match member.is_thin() {
            true => fs::read(input.with_file_name(OsStr::from_bytes(member.name()))).map_err(|error| failed(&error)),
            false => {
                let (start, size) = member.file_range();
                file.read_bytes_at(start, size).map(<[u8]>::to_vec).map_err(|()| failed(&"it is cut short"))
            }
        };
        let is_bitcode = |member: &ArchiveMember| match member.is_thin() {
            true => read(member).is_ok_and(|bytes| bytes.starts_with(BITCODE)),
            false => file.read_bytes_at(member.file_range().0, 4) == Ok(BITCODE),
        };
        if !members.iter().any(is_bitcode) {
            return Ok(None);
        }
        let mut compiled = Vec::new();
        for member in &members {
            let (name, mut contents) = (String::from_utf8_lossy(member.name()), read(member)?);
            if contents.starts_with(BITCODE) {
                contents = compile(compiler, &contents, &format_args!("{}({name})", input.display()))?.to_bytes();
            }
            compiled.push(NewArchiveMember::new(contents, &DEFAULT_OBJECT_READER, name.into_owned()));
        }
        let mut out = std::io::Cursor::new(&mut bytes);
        write_archive_to_stream(&mut out, &compiled, ArchiveKind::Gnu, false, None).map_err(|error| failed(&error))?;
    } else {
        return Ok(None);
    }
    let output = folder.join(input.file_name().unwrap_or_default());
    let written = fs::create_dir(folder).and_then(|()| File::create_new(&output)?.write_all(&bytes));
    written.map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    Ok(Some(output))
}

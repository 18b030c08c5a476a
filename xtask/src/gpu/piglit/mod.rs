mod file;
pub fn warm() -> anyhow::Result<()> {
    for processor in ["gfx1100", "gfx942", "gfx908"] {
        for path in file::paths()? {
            let file = file::File::read(&path)?;
            if let Err(error) = file.bitcode(processor).and_then(|bitcode| super::opencl::reference(processor, &bitcode)) {
                eprintln!("{processor} {}: {error:#}", file.name);
            }
        }
        eprintln!("{processor} done");
    }
    Ok(())
}

//! Reads a line, compiles it, runs it and prints its value.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut session = tiny::Session::new()?;
    eprint!("> ");
    for line in std::io::stdin().lines() {
        match session.evaluate(&line?) {
            Ok(Some(value)) => println!("{value}"),
            Ok(None) => {}
            Err(error) => eprintln!("error: {error}"),
        }
        eprint!("> ");
    }
    Ok(())
}

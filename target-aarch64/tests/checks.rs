target_checks::main!();

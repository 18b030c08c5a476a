use target_x86_64::spellings;

target_checks::main!();

//! What this processor can do.

/// The optional features that this processor has, as `-mattr` lists them.
pub fn host_features() -> String {
    #[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), expect(unused_macros))]
    macro_rules! detected {
        ($test:ident: $($name:tt $(as $spelled:literal)?),*) => {
            [$((std::arch::$test!($name), [$($spelled,)? $name][0])),*]
        };
    }
    #[cfg(target_arch = "x86_64")]
    let features = detected!(is_x86_feature_detected: "sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "lzcnt", "avx", "avx2",
        "fma", "f16c", "bmi1" as "bmi", "bmi2", "cmpxchg16b" as "cx16");
    #[cfg(target_arch = "aarch64")]
    let features = detected!(is_aarch64_feature_detected: "lse", "crc", "aes", "sha2", "dotprod");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let features: [(bool, &str); 0] = [];
    features.iter().filter(|(is_there, _)| *is_there).flat_map(|(_, name)| [",+", name]).collect()
}

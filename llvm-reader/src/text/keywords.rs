//! The words of LLVM's text that stand for one of a set.

use crate::constants::{Binary, Cast};
use crate::globals::Linkage;
use backend_core::ir::{self, Ordering, Promises, Update};

/// The operator, and whether it is for floats.
#[inline]
pub fn binary(word: &[u8]) -> Option<(Binary, bool)> {
    let operator = match word {
        b"add" | b"fadd" => Binary::Add,
        b"sub" | b"fsub" => Binary::Sub,
        b"mul" | b"fmul" => Binary::Mul,
        b"udiv" => Binary::Udiv,
        b"sdiv" | b"fdiv" => Binary::Sdiv,
        b"urem" => Binary::Urem,
        b"srem" | b"frem" => Binary::Srem,
        b"shl" => Binary::Shl,
        b"lshr" => Binary::Lshr,
        b"ashr" => Binary::Ashr,
        b"and" => Binary::And,
        b"or" => Binary::Or,
        b"xor" => Binary::Xor,
        _ => return None,
    };
    Some((operator, word[0] == b'f'))
}

#[inline]
pub fn cast(word: &[u8]) -> Option<Cast> {
    Some(match word {
        b"trunc" => Cast::Trunc,
        b"zext" => Cast::Zext,
        b"sext" => Cast::Sext,
        b"fptoui" => Cast::FpToUi,
        b"fptosi" => Cast::FpToSi,
        b"uitofp" => Cast::UiToFp,
        b"sitofp" => Cast::SiToFp,
        b"fptrunc" => Cast::FpTrunc,
        b"fpext" => Cast::FpExt,
        b"ptrtoint" | b"ptrtoaddr" => Cast::PtrToInt,
        b"inttoptr" => Cast::IntToPtr,
        b"bitcast" => Cast::Bits,
        b"addrspacecast" => Cast::Space,
        _ => return None,
    })
}

/// LLVM's number for a predicate of `icmp`.
#[inline]
pub fn int_predicate(word: &[u8]) -> Option<u32> {
    Some(match word {
        b"eq" => 32,
        b"ne" => 33,
        b"ugt" => 34,
        b"uge" => 35,
        b"ult" => 36,
        b"ule" => 37,
        b"sgt" => 38,
        b"sge" => 39,
        b"slt" => 40,
        b"sle" => 41,
        _ => return None,
    })
}

#[inline]
pub fn promise(word: &[u8]) -> Option<Promises> {
    Some(match word {
        b"nsw" => Promises::NO_SIGNED_WRAP,
        b"nuw" => Promises::NO_UNSIGNED_WRAP,
        b"exact" => Promises::EXACT,
        b"disjoint" => Promises::DISJOINT,
        b"nneg" => Promises::NON_NEGATIVE,
        b"nnan" => Promises::NO_NANS,
        b"ninf" => Promises::NO_INFINITIES,
        b"nsz" => Promises::NO_SIGNED_ZEROS,
        b"arcp" => Promises::MAY_USE_RECIPROCAL,
        b"contract" => Promises::MAY_CONTRACT,
        b"afn" => Promises::MAY_APPROXIMATE,
        b"reassoc" => Promises::MAY_REASSOCIATE,
        b"fast" => Promises::from_bits_truncate(!(Promises::NO_NANS.bits() - 1)),
        b"inbounds" | b"nusw" | b"samesign" => Promises::empty(),
        _ => return None,
    })
}

pub fn ordering(word: &[u8]) -> Option<Ordering> {
    Some(match word {
        b"unordered" | b"monotonic" => Ordering::Relaxed,
        b"acquire" => Ordering::Acquire,
        b"release" => Ordering::Release,
        b"acq_rel" => Ordering::AcquireRelease,
        b"seq_cst" => Ordering::Sequential,
        _ => return None,
    })
}

pub fn update(word: &[u8]) -> Option<Update> {
    let names = "xchg add sub and nand or xor max min umax umin fadd fsub fmax fmin uinc_wrap udec_wrap usub_cond \
                 usub_sat fmaximum fminimum";
    names.split(' ').zip(Update::ALL).find(|pair| pair.0.as_bytes() == word).map(|pair| pair.1)
}

/// The linkage, and whether it says that there is no definition here.
pub fn linkage(word: &[u8]) -> Option<(Linkage, bool)> {
    let linkage = match word {
        b"external" => Linkage::Plain(ir::Linkage::External),
        b"private" => Linkage::Plain(ir::Linkage::Private),
        b"internal" => Linkage::Plain(ir::Linkage::Internal),
        b"weak" | b"weak_odr" | b"linkonce" | b"linkonce_odr" | b"extern_weak" => Linkage::Plain(ir::Linkage::Weak),
        b"common" => Linkage::Plain(ir::Linkage::Common),
        b"available_externally" => Linkage::AvailableExternally,
        b"appending" => Linkage::Appending,
        _ => return None,
    };
    Some((linkage, word.starts_with(b"extern")))
}

#[inline]
pub fn convention(word: &[u8]) -> Option<u16> {
    Some(match word {
        b"ccc" => 0,
        b"fastcc" => 8,
        b"coldcc" => 9,
        b"ghccc" => 10,
        b"anyregcc" => 13,
        b"preserve_mostcc" => 14,
        b"preserve_allcc" => 15,
        b"swiftcc" => 16,
        b"cxx_fast_tlscc" => 17,
        b"tailcc" => 18,
        b"cfguard_checkcc" => 19,
        b"swifttailcc" => 20,
        b"preserve_nonecc" => 21,
        b"x86_stdcallcc" => 64,
        b"x86_fastcallcc" => 65,
        b"arm_apcscc" => 66,
        b"arm_aapcscc" => 67,
        b"arm_aapcs_vfpcc" => 68,
        b"x86_thiscallcc" => 70,
        b"ptx_kernel" => 71,
        b"ptx_device" => 72,
        b"spir_func" => 75,
        b"spir_kernel" => 76,
        b"intel_ocl_bicc" => 77,
        b"x86_64_sysvcc" => 78,
        b"win64cc" => 79,
        b"x86_vectorcallcc" => 80,
        b"x86_intrcc" => 83,
        b"amdgpu_vs" => 87,
        b"amdgpu_gs" => 88,
        b"amdgpu_ps" => 89,
        b"amdgpu_cs" => 90,
        b"amdgpu_kernel" => 91,
        b"x86_regcallcc" => 92,
        b"amdgpu_hs" => 93,
        b"amdgpu_ls" => 95,
        b"amdgpu_es" => 96,
        b"aarch64_vector_pcs" => 97,
        b"aarch64_sve_vector_pcs" => 98,
        b"amdgpu_gfx" => 100,
        b"amdgpu_cs_chain" => 104,
        b"amdgpu_cs_chain_preserve" => 105,
        b"graalcc" => 107,
        b"riscv_vector_cc" => 110,
        b"amdgpu_gfx_whole_wave" => 124,
        [b'c', b'c', number @ ..] => return str::from_utf8(number).ok()?.parse().ok(),
        _ => return None,
    })
}

/// An attribute that means nothing for code. They are listed since nothing else ends a run of attributes.
#[inline]
#[rustfmt::skip]
pub fn is_idle_attribute(word: &[u8]) -> bool {
    matches!(
        word,
        b"allocalign" | b"allockind" | b"allocptr" | b"allocsize" | b"alwaysinline" | b"argmemonly" | b"builtin"
        | b"captures" | b"convergent" | b"coro_elide_safe" | b"coro_only_destroy_when_complete" | b"dead_on_return"
        | b"dead_on_unwind" | b"dereferenceable" | b"dereferenceable_or_null" | b"disable_sanitizer_instrumentation"
        | b"elementtype" | b"hot" | b"hybrid_patchable" | b"immarg" | b"inaccessiblemem_or_argmemonly"
        | b"inaccessiblememonly" | b"initializes" | b"inlinehint" | b"jumptable" | b"mustprogress"
        | b"nocallback" | b"nocapture" | b"nocf_check" | b"nocreateundeforpoison" | b"nodivergencesource"
        | b"noduplicate" | b"noext" | b"nofpclass" | b"nofree" | b"noinline" | b"nomerge" | b"nonlazybind"
        | b"nonnull" | b"noprofile" | b"norecurse" | b"nosanitize_bounds" | b"nosanitize_coverage" | b"nosync"
        | b"noundef" | b"null_pointer_is_valid" | b"optdebug" | b"optforfuzzing" | b"presplitcoroutine" | b"range"
        | b"returned" | b"sanitize_address" | b"sanitize_alloc_token" | b"sanitize_hwaddress" | b"sanitize_memory"
        | b"sanitize_memtag" | b"sanitize_numerical_stability" | b"sanitize_realtime" | b"sanitize_realtime_blocking"
        | b"sanitize_realtime_unsafe" | b"sanitize_thread" | b"sanitize_type" | b"skipprofile" | b"speculatable"
        | b"vscale_range" | b"willreturn" | b"writable"
    )
}

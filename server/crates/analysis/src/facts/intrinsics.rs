//! The vector intrinsics of SSE, AVX and NEON, by their real effects.

use parlens_syntax::ir::Expr;

/// What a vector intrinsic does besides computing its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VectorAccess {
    /// The argument that points to the bytes.
    pub argument: usize,
    pub bytes: u16,
    pub write: bool,
}

/// Those that use the processor's state, or touch memory in a way that is not in the table.
const UNLISTED: &str = "csr fence pause empty emms malloc free flush clwb clzero demote monitor wait gather scatter mask_ \
    maskz_ maskmove maskmov maskload maskstore loadu2 storeu2 rand seed rdt rdpmc save rstor key xbegin xend xtest cpuid";

fn x86(name: &str, width: u16) -> Option<Option<VectorAccess>> {
    let (verb, lanes) = name.rsplit_once('_').unwrap_or((name, ""));
    let is_unlisted = verb != "movemask" && UNLISTED.split(' ').any(|part| name.contains(part));
    let write = match verb {
        _ if is_unlisted => return None,
        "load" | "loadu" | "loadr" | "load1" | "loadl" | "loadh" | "loaddup" | "lddqu" | "stream_load"
        | "broadcast" => false,
        "store" | "storeu" | "storer" | "store1" | "storel" | "storeh" | "stream" => true,
        _ => {
            return (!name.contains("load")
                && !name.contains("store")
                && !name.contains("bcstne")
                && !name.contains("cvtne"))
            .then_some(None);
        }
    };
    let bytes = match (verb, lanes) {
        ("broadcast", "ps" | "pd") => 16,
        ("broadcast", "ss") | (_, "ss" | "si32") | ("load1", "ps") | ("load", "ps1") => 4,
        ("broadcast", "sd")
        | (_, "sd" | "si64" | "pi")
        | ("load1" | "loaddup" | "loadl" | "loadh" | "storel" | "storeh", _)
        | ("load", "pd1") => 8,
        ("broadcast", _) => return Some(None),
        (_, "ps" | "pd" | "ps1" | "pd1" | "si128" | "si256" | "si512" | "epi8" | "epi16" | "epi32" | "epi64") => width,
        _ => return None,
    };
    let keeps_half = matches!(verb, "loadl" | "loadh") && lanes != "epi64";
    Some(Some(VectorAccess { argument: keeps_half.into(), bytes, write }))
}

fn neon(name: &str) -> Option<Option<VectorAccess>> {
    let (verb, lanes) = name.strip_prefix('v')?.rsplit_once('_')?;
    let bits = lanes.strip_prefix(['s', 'u', 'f', 'p'])?;
    ["8", "16", "32", "64"].contains(&bits).then_some(())?;
    let Some((rest, write)) =
        verb.strip_prefix("ld").map(|rest| (rest, false)).or(verb.strip_prefix("st").map(|rest| (rest, true)))
    else {
        return Some(None);
    };
    let (count, width) = rest.strip_suffix('q').map_or((rest, 8), |count| (count, 16));
    Some(Some(VectorAccess {
        argument: 0,
        bytes: count.parse::<u16>().ok().filter(|count| *count <= 4)? * width,
        write,
    }))
}

/// `None` if the name is that of no listed intrinsic, and else the memory that it touches, if any.
pub(crate) fn effect(name: &str) -> Option<Option<VectorAccess>> {
    // Without optimisation, the intrinsics that take a constant are macros for these.
    const BUILT_IN: &str = "shuf pshuf pslldq psrldq palignr vec_ext vec_set vperm perm vextract extract vinsert insert \
        blend pblend round cmp dpp pclmul";
    if let Some(rest) = name.strip_prefix("__builtin_ia32_") {
        return BUILT_IN.split(' ').any(|start| rest.starts_with(start)).then_some(None);
    }
    let widths = [("_mm_", 16), ("_mm256_", 32), ("_mm512_", 64)];
    match widths.into_iter().find_map(|(prefix, width)| Some((name.strip_prefix(prefix)?, width))) {
        Some((rest, width)) => x86(rest, width),
        None => neon(name),
    }
}

/// The memory that a call of a vector load or store touches.
pub fn vector_access(call: &Expr) -> Option<VectorAccess> {
    effect(&call.direct_call()?.0)?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_load_and_store_has_its_width() {
        let touched = |name| effect(name).map(|access| access.map(|one| (one.argument, one.bytes, one.write)));
        for (name, argument, bytes, write) in [
            ("_mm_loadu_ps", 0, 16, false),
            ("_mm256_store_pd", 0, 32, true),
            ("_mm_store_ss", 0, 4, true),
            ("_mm_load1_pd", 0, 8, false),
            ("_mm_store1_ps", 0, 16, true),
            ("_mm_loadh_pd", 1, 8, false),
            ("_mm_storel_epi64", 0, 8, true),
            ("_mm256_broadcast_sd", 0, 8, false),
            ("_mm512_stream_si512", 0, 64, true),
            ("vld1q_f32", 0, 16, false),
            ("vst3_u8", 0, 24, true),
        ] {
            assert_eq!(touched(name), Some(Some((argument, bytes, write))), "{name}");
        }
        assert!(
            ["_mm_add_ps", "_mm_movemask_epi8", "_mm256_broadcastb_epi8", "vmlaq_f32"]
                .into_iter()
                .all(|name| touched(name) == Some(None))
        );
        assert!(
            ["_mm_setcsr", "_mm256_i32gather_ps", "_mm_maskstore_ps", "vld1q_lane_f32", "vfork"]
                .into_iter()
                .all(|name| touched(name).is_none())
        );
    }
}

//! Keeps the file names and source text in a hover from becoming links, images or HTML.

use tower_lsp::lsp_types as lsp;

/// Escapes what could start such markup outside code. Every backquote that remains belongs to a
/// pair within its line or to a fence, so no text can move the borders of the code.
pub(super) fn inert(markdown: &str) -> String {
    let (mut out, mut fenced) = (String::new(), false);
    for line in markdown.replace('\r', " ").split_inclusive('\n') {
        let is_fence = line.trim_end() == if fenced { "```" } else { "```c" };
        fenced ^= is_fence;
        if is_fence || (fenced && !line.contains("```")) {
            out += line;
            continue;
        }
        let mut rest = line;
        while let Some(first) = rest.chars().next() {
            let close = rest.strip_prefix('`').and_then(|code| code.find('`')).map(|length| length + 2);
            let taken = match close.filter(|&end| end > 2 && !rest[end..].starts_with('`') && !out.ends_with('`')) {
                Some(end) => end,
                None => {
                    out.extend("`\\<[~&".contains(first).then_some('\\'));
                    first.len_utf8()
                }
            };
            out += &rest[..taken];
            rest = &rest[taken..];
        }
    }
    out
}

/// The same for a client that shows no Markdown.
pub(super) fn plain(markdown: &str) -> String {
    let without_stars = |line: &str| {
        let parts = line.split('`').enumerate();
        Vec::from_iter(parts.map(|(at, part)| if at % 2 == 0 { part.replace("**", "") } else { part.into() })).join("`")
    };
    let lines = markdown.lines().filter(|line| !line.starts_with("```"));
    lines.map(|line| without_stars(line) + "\n").collect()
}

/// A link to a place in a file.
pub(super) fn link(text: &str, place: &lsp::Location) -> String {
    let (address, start) = (place.uri.as_str().replace('(', "%28").replace(')', "%29"), place.range.start);
    format!(
        "[{}]({address}#L{},{})",
        inert(&text.replace('`', "'")).replace(']', "\\]"),
        start.line + 1,
        start.character + 1
    )
}

#[cfg(test)]
mod tests {
    use super::inert;

    #[test]
    fn code_stays_as_it_is() {
        let card = "Safe (**proven**)\n\n`a[i] < b` (line 3)\n\n```c\n#pragma omp for reduction(+:a[:9])\n```\n";
        assert_eq!(inert(card), card);
    }

    #[test]
    fn markup_in_a_name_or_after_a_stray_backquote_is_escaped() {
        assert_eq!(inert("(![x](y)<b>.c:3)"), r"(!\[x](y)\<b>.c:3)");
        assert_eq!(inert("`a[\"`[x](y)\"]` ``<i>"), r#"`a["`\[x](y)"]\` \`\`\<i>"#);
    }
}

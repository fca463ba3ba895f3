//! Lets only one thread end the program, where a loop may report a fault and call `exit`.
//!
//! A run that does not fail is the same as before. One that fails still ends with a failing status, but another iteration
//! than the first faulty one may report, several may, and later iterations may have run. The directive goes before the
//! call, in whichever file or macro that is.
//!
//! ## Before
//!
//! ```c
//! #include <stdio.h>
//! #include <stdlib.h>
//! int a[1000];
//! void halve(void) {
//!     for (int i = 0; i < 1000; i++) {
//!         if (a[i] % 2) {
//!             puts("odd");
//!             exit(1);
//!         }
//!         a[i] /= 2;
//!     }
//! }
//! ```
//!
//! ## After
//!
//! ```c
//! #include <stdio.h>
//! #include <stdlib.h>
//! int a[1000];
//! void halve(void) {
//!     #pragma omp parallel for
//!     for (int i = 0; i < 1000; i++) {
//!         if (a[i] % 2) {
//!             puts("odd");
//!             #pragma omp critical(exit)
//!             exit(1);
//!         }
//!         a[i] /= 2;
//!     }
//! }
//! ```
//!
//! ## Refused
//!
//! ```c
//! #include <stdio.h>
//! #include <stdlib.h>
//! int a[1000];
//! void find(void) {
//!     for (int i = 0; i < 1000; i++)
//!         if (a[i] == 7) {
//!             printf("%d", i);
//!             exit(0); /* this is the result */
//!         }
//! }
//! ```

use parlens_syntax::ir::{Stmt, StmtKind};
use parlens_syntax::{Name, Node, Token, Unit};

use super::transformation::{Remedy, Transformation};
use crate::dependence::event::Event;
use crate::facts::ids::Anchor;
use crate::facts::openmp::EXIT_GUARD;
use crate::place::Location;
use crate::rewrite::draft::Draft;
use crate::rewrite::edit;
use crate::rewrite::fix::Edit;
use crate::verdict::case::Case;
use crate::verdict::obstacle::Obstacle;

pub(super) const IT: Transformation = Transformation {
    id: "serial-exit",
    source: include_str!("serial_exit.rs"),
    remedy: Some(Remedy { removes, ..Remedy::new(write) }),
};

fn removes(_: &Case, obstacle: &Obstacle) -> bool {
    matches!(obstacle.event(), Some(Event::Fails(_)))
}

/// Puts the directive into the one definition of the macro that makes the call at a token.
fn in_macro(unit: &Unit, call: u32, name: Name) -> Option<Edit> {
    let used = unit.source(unit.token(call).expansion);
    let used =
        &used[..used.iter().position(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').unwrap_or(used.len())];
    let mut places = Vec::new();
    for file in unit.files_where_system(false).filter(|file| file.path.is_absolute()) {
        let defines = |line: &&[Token]| {
            line.len() > 3 && line[0].is("#") && line[1].is("define") && line[2].text.as_bytes() == used
        };
        let is_call =
            |words: &&[Token]| words[1].text == name && [";", "{", "}", ")", "else"].iter().any(|end| words[0].is(end));
        let tokens = file.tokens();
        let calls = tokens
            .chunk_by(|_, next| !next.starts_line)
            .filter(defines)
            .flat_map(|line| line.windows(2).filter(is_call));
        places.extend(calls.map(|words| (file.clone(), words[1].span.start as usize)));
    }
    let [(file, at)] = places.try_into().ok()?;
    Some(Edit { location: Location { file, bytes: at..at }, text: format!("_Pragma(\"{EXIT_GUARD}\") ").into() })
}

fn write(case: &Case, draft: &mut Draft) -> Option<()> {
    for incident in &case.trace.incidents {
        let (&Event::Fails(name), Anchor { function, token }) = (&incident.event, incident.anchor) else { continue };
        let unit = case.program().unit(function.unit);
        let is_alone = |stmt: &Stmt| {
            stmt.tokens.start == token && matches!(&stmt.kind, StmtKind::Expr(call) if call.direct_call().is_some())
        };
        Node::Stmt(&case.program().function(function).body).any_stmt(&is_alone).then_some(())?;
        (unit.pragmas_before(token).is_empty() && unit.macro_in("omp critical", token).is_none()).then_some(())?;
        draft.edits.push(
            edit::lines_before(unit, token, &[format!("#pragma {EXIT_GUARD}")])
                .or_else(|| in_macro(unit, token, name))?,
        );
    }
    draft.steps.push("let only one thread call `exit`".into());
    Some(())
}

//! Correct pieces of OpenMP, each with the places at which it can be broken.
//!
//! `«right‖wrong»` is such a place, and `$` stands for a suffix that makes a name unique. A piece may use the arrays `a` and
//! `b` and the permutation `order`, all of `n` elements, and adds what it computes to `check`. Its result is the same on any
//! number of threads.

use fastrand::Rng;

/// What stands at file scope, and the statements.
pub type Fragment = (String, String);

fn pick<'t>(rng: &mut Rng, choices: &[&'t str]) -> &'t str {
    choices[rng.usize(..choices.len())]
}

fn schedule(rng: &mut Rng) -> &'static str {
    pick(
        rng,
        &[
            "",
            "",
            " schedule(static)",
            " schedule(static, 1)",
            " schedule(static, 7)",
            " schedule(dynamic)",
            " schedule(dynamic, 5)",
            " schedule(guided)",
        ],
    )
}

fn header(rng: &mut Rng) -> &'static str {
    pick(
        rng,
        &[
            "for (int i = 0; i < n; i++)",
            "for (int i = 0; i < n; i++)",
            "for (long i = n - 1; i >= 0; i--)",
            "for (int i = 0; i <= n - 1; i += 1)",
        ],
    )
}

/// A small number from the iteration `i`.
fn term(rng: &mut Rng) -> &'static str {
    pick(rng, &["a[i]", "i % 5", "a[i] + 2 * i", "order[i]", "twice(i)", "(a[i] > 3 ? a[i] : 1)"])
}

/// An element that other iterations than `i` write.
fn elsewhere(rng: &mut Rng) -> &'static str {
    pick(rng, &["n - 1 - i", "(i + n / 2) % n", "order[i]", "i / 2", "n / 3"])
}

/// Updates of `target`, one for each of `values`, under one kind of protection. One may lose it, or have another.
fn protected(rng: &mut Rng, target: &str, values: &[&str]) -> Vec<String> {
    const KINDS: [(&str, &str); 8] = [
        ("#pragma omp atomic\n", ""),
        ("#pragma omp critical\n", ""),
        ("#pragma omp critical(first)\n", ""),
        ("#pragma omp critical(second)\n", ""),
        ("omp_set_lock(&locks[0]);\n", "\nomp_unset_lock(&locks[0]);"),
        ("omp_set_lock(&locks[1]);\n", "\nomp_unset_lock(&locks[1]);"),
        ("pthread_mutex_lock(&mutex);\n", "\npthread_mutex_unlock(&mutex);"),
        ("pthread_rwlock_wrlock(&rwlock);\n", "\npthread_rwlock_unlock(&rwlock);"),
    ];
    let (kind, form) = (rng.usize(..KINDS.len()), rng.usize(..3));
    let one = |value: &&str| {
        let update = [
            format!("{target} += {value};"),
            format!("{target} = {target} + ({value});"),
            format!("{target} -= {value};"),
        ][form]
            .clone();
        let under = |(before, after): (&str, &str)| format!("{before}{update}{after}");
        let wrong = match rng.usize(..3) {
            0 if values.len() > 1 => KINDS[(kind + rng.usize(1..KINDS.len())) % KINDS.len()],
            1 if kind == 7 && values.len() == 1 => ("pthread_rwlock_rdlock(&rwlock);\n", KINDS[7].1),
            _ => ("", ""),
        };
        format!("«{}‖{}»", under(KINDS[kind]), under(wrong))
    };
    values.iter().map(one).collect()
}

fn clauses(rng: &mut Rng) -> Fragment {
    let (schedule, term) = (schedule(rng), term(rng));
    let body = format!(
        "long t, j, sum = 0, last = 0, base = n % 7 + 1;
         #pragma omp parallel for{schedule} «private(t)‖» «private(j)‖» «reduction(+:sum)‖» «reduction(max:last)‖» «firstprivate‖private»(base)
         for (int i = 0; i < n; i++) {{
             t = {term} + base;
             b[i] = 0;
             for (j = 0; j < 3; j++) b[i] += t * (j & 1);
             sum += t;
             if (t > last) last = t;
         }}
         check += sum + last;"
    );
    (String::new(), body)
}

fn last_value(rng: &mut Rng) -> Fragment {
    let (header, term, wrong) = (header(rng), term(rng), pick(rng, &["", "private(last)"]));
    (
        String::new(),
        format!(
            "long last = 0;\n#pragma omp parallel for «lastprivate(last)‖{wrong}»\n{header} {{ last = {term}; b[i] = last; }}\ncheck += last;"
        ),
    )
}

fn words(rng: &mut Rng) -> Fragment {
    let wrong = pick(
        rng,
        &[
            "parallel for",
            "opm parallel for",
            "openmp parallel for",
            "omp paralel for",
            "omp parallel",
            "omp for",
            "OMP parallel for",
        ],
    );
    (
        String::new(),
        format!(
            "#pragma «omp parallel for‖{wrong}»\n{} b[i] = {};",
            header(rng),
            pick(rng, &["i % 5", "3 * i", "twice(i)"])
        ),
    )
}

fn no_default(rng: &mut Rng) -> Fragment {
    let body = format!(
        "long t, gain = n % 3 + 2;
         #pragma omp parallel for default(none) «shared(a, order)‖shared(order)» «shared(b, n)‖shared(n)» «firstprivate(gain)‖» «private(t)‖»
         {} {{ t = a[i] + order[i]; b[i] = SCALED(t); }}",
        header(rng)
    );
    (String::new(), body)
}

fn partial_sums(rng: &mut Rng) -> Fragment {
    let (update, wait) = (protected(rng, "total", &["mine"]), pick(rng, &["", " nowait"]));
    let body = format!(
        "long total = 0;\n#pragma omp parallel\n{{\nlong mine = 0;\n#pragma omp for{}{wait}\n{} mine += {};\n{}\n}}\ncheck += total;",
        schedule(rng),
        header(rng),
        term(rng),
        update[0]
    );
    (String::new(), body)
}

fn histogram(rng: &mut Rng) -> Fragment {
    let (target, ty) =
        (pick(rng, &["bins[order[i] % 8]", "bins[i % 8]", "bins[3]"]), pick(rng, &["long", "int", "double"]));
    let both = protected(rng, target, &["1", "2"]);
    let body = if rng.bool() {
        format!("if (i % 3) {{\n{}\n}} else {{\n{}\n}}", both[0], both[1])
    } else {
        protected(rng, target, &["1"]).remove(0)
    };
    (
        String::new(),
        format!(
            "{ty} bins[8] = {{0}};\n#pragma omp parallel for{}\n{} {{\n{body}\n}}\ncheck += (long)bins[3] * 3 + (long)bins[5];",
            schedule(rng),
            header(rng)
        ),
    )
}

fn two_loops(rng: &mut Rng) -> Fragment {
    let first = format!(
        "#pragma omp for{}«‖ nowait»\n{} b[i] = {};",
        schedule(rng),
        header(rng),
        pick(rng, &["i % 5", "order[i]", "twice(i)"])
    );
    let second = format!("#pragma omp for{}\n{} a[i] = b[{}] + 1;", schedule(rng), header(rng), elsewhere(rng));
    match rng.bool() {
        true => (String::new(), format!("#pragma omp parallel\n{{\n{first}\n{second}\n}}")),
        false => (
            format!("static void steps$(long *a, long *b, int n) {{\n{first}\n{second}\n}}"),
            "#pragma omp parallel\nsteps$(a, b, n);".into(),
        ),
    }
}

fn equal_schedules(rng: &mut Rng) -> Fragment {
    let own = pick(rng, &["static", "static, 4", "static, 1"]);
    let other = pick(rng, &["dynamic", "static, 3", "guided"]);
    let body = format!(
        "#pragma omp parallel\n{{\n#pragma omp for schedule({own}) nowait\nfor (int i = 0; i < n; i++) b[i] = {};
         #pragma omp for schedule(«{own}‖{other}»)\nfor (int i = 0; i < n; i++) a[i] = b[«i‖n - 1 - i»] % 9;\n}}",
        pick(rng, &["i % 5", "order[i]"])
    );
    (String::new(), body)
}

fn time_steps(rng: &mut Rng) -> Fragment {
    let body = format!(
        "#pragma omp parallel\nfor (int t = 0; t < {}; t++) {{
         #pragma omp for«‖ nowait»\nfor (int i = 1; i < n - 1; i++) b[i] = (long)(a[i - 1] + a[i + 1]) % 11;
         #pragma omp for«‖ nowait»\nfor (int i = 1; i < n - 1; i++) a[i] = b[i];\n}}",
        rng.usize(2..7)
    );
    (String::new(), body)
}

fn one_sets(rng: &mut Rng) -> Fragment {
    let set = pick(
        rng,
        &[
            "#pragma omp single«‖ nowait»\nscale = n % 5 + 1;",
            "#pragma omp master\nscale = n % 5 + 1;«\n#pragma omp barrier‖»",
            "if (omp_get_thread_num() == 0) scale = 4;«\n#pragma omp barrier‖»",
            "«#pragma omp single\n‖»scale = 3;",
        ],
    );
    (
        String::new(),
        format!(
            "long scale = 0;\n#pragma omp parallel\n{{\n{set}\n#pragma omp for{}\n{} b[i] = scale * ({});\n}}",
            schedule(rng),
            header(rng),
            term(rng)
        ),
    )
}

fn by_number(rng: &mut Rng) -> Fragment {
    let (bounds, range) = match rng.usize(..3) {
        0 => ("int low = n * id / count, high = n * (id + 1) / count;", "i = low; i < high; i++"),
        1 => (
            "int size = (n + count - 1) / count, low = id * size, high = low + size < n ? low + size : n;",
            "i = low; i < high; i++",
        ),
        _ => ("", "i = id; i < n; i += count"),
    };
    let body = format!(
        "int i;\n#pragma omp parallel private(i)\n{{\nint id = omp_get_thread_num(), count = omp_get_num_threads();\n{bounds}
         for ({range}) b[i] = i % 7;«\n#pragma omp barrier‖»\nfor (int {range}) a[i] = b[{}];\n}}",
        pick(rng, &["n - 1 - i / 2", "(i + 1) % n", "n / 2"])
    );
    (String::new(), body)
}

fn slots(rng: &mut Rng) -> Fragment {
    let body = format!(
        "long part[64] = {{0}}, total = 0;\nint id;\n#pragma omp parallel «private(id)‖»\n{{\nid = omp_get_thread_num();
         #pragma omp for{}«‖ nowait»\n{} part[id] += {};\n#pragma omp single\nfor (int t = 0; t < 64; t++) total += part[t];\n}}\ncheck += total;",
        schedule(rng), header(rng), term(rng)
    );
    (String::new(), body)
}

fn sections(rng: &mut Rng) -> Fragment {
    let both = protected(rng, "total", &["n", "7"]);
    let body = format!(
        "long total = 0;\n#pragma omp parallel sections\n{{\n#pragma omp section\n{{\nfor (int i = 0; i < n / 2; i++) b[i] = 1;\n{}\n}}
         #pragma omp section\n{{\nfor (int i = n / 2«‖ - 1»; i < n; i++) b[i] = 2;\n{}\n}}\n}}\ncheck += total;",
        both[0], both[1]
    );
    (String::new(), body)
}

fn tasks(rng: &mut Rng) -> Fragment {
    let inner = match rng.usize(..5) {
        0 => "#pragma omp task\nx = twice(n);\n#pragma omp task\ny = n + 1;«\n#pragma omp taskwait‖»\nz = x + y;".into(),
        1 => "#pragma omp task «depend(out: x)‖»\nx = twice(n);\n#pragma omp task «depend(in: x)‖» depend(out: y)\ny = x + 1;\n#pragma omp task depend(«in: y‖in: x»)\nz = 2 * y;".into(),
        2 => "«#pragma omp taskgroup\n‖»{\n#pragma omp task\nx = twice(n);\n}\nz = x + 1;".into(),
        3 => format!("for (int i = 0; i < 9; i++) {{\n#pragma omp task\n{{\nb[i] = i;\n{}\n}}\n}}", protected(rng, "z", &["i"])[0]),
        _ => "#pragma omp taskloop «private(x)‖»\nfor (int i = 0; i < n; i++) { x = a[i] + 1; b[i] = x * 2; }".to_string(),
    };
    (
        String::new(),
        format!("long x = 0, y = 0, z = 0;\n#pragma omp parallel\n#pragma omp single\n{{\n{inner}\n}}\ncheck += z;"),
    )
}

fn recursion(_: &mut Rng) -> Fragment {
    let top = "static long sum$(const long *v, int n) {\nif (n < 20) { long s = 0; for (int i = 0; i < n; i++) s += v[i]; return s; }
        long left = 0, right;\n#pragma omp task shared(left)\nleft = sum$(v, n / 2);\nright = sum$(v + n / 2, n - n / 2);
        «#pragma omp taskwait\n‖»long whole = left + right;\n#pragma omp taskwait\nreturn whole;\n}";
    (
        top.into(),
        "long total = 0;\n#pragma omp parallel\n#pragma omp single\ntotal = sum$(a, n);\ncheck += total;".into(),
    )
}

fn scratch(rng: &mut Rng) -> Fragment {
    let top = match rng.bool() {
        true => {
            "static long mix$(long x) {\n«‖static »long part[4];\nfor (int k = 0; k < 4; k++) part[k] = x * k;\nreturn part[1] + part[3];\n}"
        }
        false => {
            "static long held$;«\n#pragma omp threadprivate(held$)‖»\nstatic long mix$(long x) {\nheld$ = x + 1;\nreturn held$ * 2;\n}"
        }
    };
    (top.into(), format!("#pragma omp parallel for{}\n{} b[i] = mix$({});", schedule(rng), header(rng), term(rng)))
}

fn dependence(rng: &mut Rng) -> Fragment {
    let body = pick(
        rng,
        &[
            "#pragma omp parallel for\nfor (int i = 1; i < n; i++) b[i] = «a‖b»[i - 1] % 5;",
            "#pragma omp parallel for\nfor (int i = 0; i < n; i++) b[order[i]«‖ / 2»] = i;",
            "#pragma omp parallel for collapse(2)\nfor (int i = 0; i < 6; i++) for (int j = 0; j < 8; j++) b[«8‖7» * i + j] = i + j;",
            "long h = 0;\n#pragma omp parallel for ordered\nfor (int i = 0; i < n; i++) {«\n#pragma omp ordered‖»\nh = (h * 31 + i) % 1009;\n}\ncheck += h;",
            "#pragma omp simd safelen(«4‖8»)\nfor (int i = 4; i < n; i++) b[i] = b[i - 4] % 7 + 1;",
            "long s = 0;\n#pragma omp simd «reduction(+:s)‖»\nfor (int i = 0; i < n; i++) s += a[i];\ncheck += s;",
        ],
    );
    (String::new(), body.into())
}

fn hidden_state(rng: &mut Rng) -> Fragment {
    let body = match rng.bool() {
        true => "unsigned seed = i;\nb[i] = «rand_r(&seed)‖rand()» % 9;",
        false => {
            "static char texts[256][2];\nchar *text = strcpy(texts[i], \"a\"), *at;\nb[i] = 0;\nfor (char *w = «strtok_r(text, \" \", &at); w; w = strtok_r(0, \" \", &at)‖strtok(text, \" \"); w; w = strtok(0, \" \")») b[i] += 3 * (*w == 'a');"
        }
    };
    (String::new(), format!("#pragma omp parallel for{}\n{} {{\n{body}\n}}", schedule(rng), header(rng)))
}

fn signal(rng: &mut Rng) -> Fragment {
    let (raise, look) = match rng.bool() {
        true => ("«#pragma omp atomic write seq_cst\n‖»ready = 1;", "#pragma omp atomic read seq_cst\nseen = ready;"),
        false => ("#pragma omp critical(«signal‖other»)\nready = 1;", "#pragma omp critical(signal)\nseen = ready;"),
    };
    let body = format!(
        "int ready = 0;\nlong data = 0, got = 0;\n#pragma omp parallel sections\n{{\n#pragma omp section\n{{\ndata = n;\n{raise}\n}}
         #pragma omp section\n{{\nint seen = 0;\nwhile (!seen) {{\nsched_yield();\n{look}\n}}\ngot = data + 1;\n}}\n}}\ncheck += got;"
    );
    (String::new(), body)
}

pub const ALL: [fn(&mut Rng) -> Fragment; 19] = [
    clauses,
    last_value,
    words,
    no_default,
    partial_sums,
    histogram,
    two_loops,
    equal_schedules,
    time_steps,
    one_sets,
    by_number,
    slots,
    sections,
    tasks,
    recursion,
    scratch,
    dependence,
    hidden_state,
    signal,
];

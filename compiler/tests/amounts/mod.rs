//! Quantities and numbers in rules.

mod cases;

use crate::support::Sandbox;
use cases::{ARITHMETIC, COLLECTIONS, CONVERSIONS, CRD, NUMBERS, POD, PODS, TANK, UNTYPED};

/// A policy for each expression, so that each has a cost budget of its own, and one test of all.
fn program(kind: &str, names: &str, object: &str, cases: &[(&str, &str)]) -> String {
    let mut policies = String::from("schema \"crd.yaml\"\n");
    let mut expectations = String::new();
    for (index, (expression, expected)) in cases.iter().enumerate() {
        let name = format!("{}{index}", kind.to_lowercase());
        // A validation sees a custom resource's numbers as they were sent.
        policies += &format!(
            "policy {name} {{ match {kind} on violation warn {names}
               let result = {expression}
               require false else f\"{name}={{string(result) ?? 'absent'}};\" }}\n"
        );
        expectations += &format!("expect warning \"{name}={expected};\" // {expression}\n");
    }
    format!("{policies}test \"all\" {{ given \"\"\"{object}\"\"\"\n{expectations}}}")
}

fn about_tank(cases: &[(&str, &str)]) -> String {
    program("Tank", "let q = spec.q", TANK, cases)
}

fn about_pod() -> String {
    let names = "let a = spec.containers[0].resources let b = spec.containers[1].resources";
    program("Pod", names, POD, PODS)
}

fn sandbox(source: &str) -> Sandbox {
    Sandbox::new(&[("crd.yaml", CRD), ("a.admit", source)])
}

#[test]
fn arithmetic_is_exact_and_reads_well() {
    sandbox(&about_tank(ARITHMETIC)).run("admitc test").passes();
}

#[test]
fn a_quantity_converts_to_a_number() {
    sandbox(&about_tank(CONVERSIONS))
        .run("admitc test")
        .passes();
}

#[test]
fn collections_hold_amounts() {
    sandbox(&about_tank(COLLECTIONS))
        .run("admitc test")
        .passes();
    sandbox(&about_pod()).run("admitc test").passes();
}

#[test]
fn untyped_values_and_text_are_ordered_as_what_they_hold() {
    sandbox(&about_tank(UNTYPED)).run("admitc test").passes();
}

#[test]
fn a_number_may_be_an_int_and_an_item_may_be_null() {
    sandbox(&about_tank(NUMBERS)).run("admitc test").passes();
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_gives_the_same_amounts() {
    let sandbox = sandbox(&about_pod());
    let cases = [ARITHMETIC, CONVERSIONS, COLLECTIONS, UNTYPED, NUMBERS].concat();
    // The server sends only 4,096 characters of warnings.
    for (index, part) in cases.chunks(35).enumerate() {
        let source = about_tank(part).replace("tank", &format!("t{index}-"));
        sandbox.write(format!("tank{index}.admit"), source);
    }
    sandbox
        .run("admitc test --server --kubernetes 1.34")
        .passes();
}

#[test]
fn containers_are_compared_by_their_amounts() {
    let deployment = |memory: &str, image: &str| {
        format!(
            "Deployment {{ spec: {{ template: {{ spec: {{ containers: [{{
               name: 'a', image: '{image}', resources: {{ limits: {{ memory: '{memory}' }} }}
             }}] }} }} }} }}"
        )
    };
    let old = deployment("1Gi", "a");
    let mut source = "policy frozen {
          match Deployment on update
          require pod.spec.containers == old.spec.template.spec.containers else 'frozen'
        }\n"
    .to_owned();
    for (memory, image, outcome) in [
        ("1073741824", "a", "unchanged"),
        ("1073741825", "a", "denied"),
        ("1073741824", "b", "denied"),
    ] {
        let new = deployment(memory, image);
        source +=
            &format!("test '{memory} {image}' {{ old {old} given {new} expect {outcome} }}\n");
    }
    sandbox(&source).run("admitc test").passes();
    let compiled = sandbox(&source).run("admitc compile a.admit").out;
    assert!(compiled.len() < 5000, "{compiled}");
}

#[test]
fn a_whole_template_is_compared_as_it_is_stored() {
    let source = "policy a { match workloads on update require spec == old.spec else 'frozen' }";
    let compiled = sandbox(source).run("admitc compile a.admit").out;
    assert!(compiled.contains("oldObject"), "{compiled}");
    assert!(!compiled.contains("quantity("), "{compiled}");
}

#[test]
fn a_scale_to_zero_needs_no_fallback() {
    let source = "fn count(of) = of.replicas ?? 1
        policy a {
          match Deployment/scale
          let wanted = spec.replicas
          require false
            else f'{wanted ?? 1} {count(spec)} {old.spec.replicas ?? 1} {has(spec.replicas)};'
        }
        test 'zero' {
          old Deployment/scale { spec: { replicas: 0 } }
          given Deployment/scale { spec: { replicas: 0 } }
          expect denied '0 0 0 false;'
        }
        test 'two' {
          old Deployment/scale { spec: { replicas: 3 } }
          given Deployment/scale { spec: { replicas: 2 } }
          expect denied '2 2 3 true;'
        }";
    sandbox(source).run("admitc test").passes();
}

#[test]
fn one_name_goes_over_the_keys_of_an_untyped_map() {
    let source = "schema 'crd.yaml'
        policy a {
          match Tank
          for k in spec.free.limits where spec.free.limits[k] > '1Gi' {
            set spec.free.limits[k] = '1Gi'
          }
          for k in spec.free.options {
            require k != 'debug' else f'no {k}'
          }
        }
        test 'a write' {
          given Tank { spec: { free: { limits: { a: '100Gi', b: '900Mi' } } } }
          expect spec.free.limits.a == '1Gi' && spec.free.limits.b == '900Mi'
        }
        test 'a key' {
          given Tank { spec: { free: { options: { a: 1, debug: true } } } }
          expect denied 'no debug'
        }
        test 'an item' {
          given Tank { spec: { free: { options: ['a', 'debug'] } } }
          expect denied 'no debug'
        }";
    sandbox(source).run("admitc check").passes();
}

#[test]
fn a_long_chain_of_loops_is_not_searched_for_amounts_without_end() {
    let chain = ".map(s, s == 'a' ? s : s.trim())".repeat(40);
    let test = format!("metadata.finalizers{chain}.exists(s, s < metadata.name)");
    checked(&test).passes();
}

fn checked(test: &str) -> crate::support::Ran {
    let source = format!(
        "schema \"crd.yaml\"
         policy a {{ match Tank if {test} {{ set metadata.labels[\"a\"] = \"b\" }} }}"
    );
    sandbox(&source).run("admitc check --deny-warnings")
}

#[test]
fn a_likely_misreading_is_a_warning_that_says_what_to_write() {
    for (test, help) in [
        ("spec.text.a <= '1.5'", "`quantity(…)`"),
        ("spec.text.a <= '30s'", "`duration(…)`"),
        ("spec.text.a <= '1h30m'", "`duration(…)`"),
        ("spec.text.a >= '1.9.0'", "`semver(…, true)`"),
        ("spec.text.a >= 'v1.9'", "`semver(…, true)`"),
        ("spec.storage + spec.text.a <= '16Gi'", "`quantity(a) + b`"),
        (
            "spec.storage + spec.text.a <= spec.text.b",
            "`quantity(a) + b`",
        ),
        ("spec.storage <= '16GB'", "`Gi`"),
        ("metadata.name.substring(2) <= '10'", "`int(…)`"),
        ("spec.size <= spec.free.a * 2", "`quantity(x) * 2`"),
        ("spec.free.a <= spec.free.memory * 2", "`quantity(x) * 2`"),
        ("spec.size <= spec.text.a + '1Gi'", "`quantity(a) + b`"),
        ("spec.size in ['1Gi', '2GB']", "\"2GB\" is not a quantity"),
    ] {
        checked(test).exits(1, "W0311").exits(1, help);
    }
    for sound in [
        "spec.text.a <= '16Gi'",
        "spec.text.a < '2026-01-31'",
        "spec.text.a < '2026.01.31'",
        "spec.text.a <= '30m'",
        "spec.text.a <= spec.text.b",
        "quantity(spec.text.a + spec.text.b) <= '16Gi'",
        "metadata.name.charAt(0) <= '9'",
        "spec.size <= quantity(spec.free.a) * 2",
    ] {
        checked(sound).passes();
    }
}

#[test]
fn cpus_as_an_integer_are_a_warning_unless_the_rule_asks_first() {
    checked("spec.q.cpu.asInteger() > 4").exits(1, "W0311");
    let source = "policy a {
          match Pod
          require containers.map(c, c.resources.requests.cpu.asInteger()).sum() <= 4 else 'no'
        }";
    let ran = sandbox(source).run("admitc check --deny-warnings");
    ran.exits(1, "W0311").exits(1, "1 warning");
    for sound in [
        "spec.q.cpu.isInteger() && spec.q.cpu.asInteger() > 4",
        "int(spec.q.cpu) > 4",
        "spec.q.memory.asInteger() > 4",
    ] {
        checked(sound).passes();
    }
}

#[test]
fn an_item_that_is_there_in_another_spelling_is_not_added() {
    let source = "schema 'crd.yaml'
        policy a {
          match Tank
          add '1Gi' to spec.sizes
          add { class: 'a', size: spec.size * 2 } to spec.disks
        }
        test 'both are there' {
          given Tank {
            spec: { size: '1Gi', sizes: ['1024Mi'], disks: [{ class: 'a', size: '2048Mi' }] }
          }
          expect unchanged
        }
        test 'neither is' {
          given Tank { spec: { size: '1Gi', sizes: ['1G'], disks: [{ class: 'a' }] } }
          expect size(spec.sizes) == 2 && spec.disks[1].size == '2Gi'
        }";
    sandbox(source).run("admitc check --deny-warnings").passes();
}

#[test]
fn arithmetic_that_means_nothing_is_refused() {
    for (test, saying) in [
        ("spec.size * spec.size > 1", "by a number"),
        ("spec.size * spec.text.a > 1", "by a number"),
        ("2 / spec.size > 1.0", "`double(…)`"),
        ("spec.size % 2 == 0", "`int(…)`"),
        ("spec.size / spec.free.a > 1", "the divisor"),
        ("spec.size / 0 > 1", "division by zero"),
        ("spec.size / '0Gi' > 1.0", "division by zero"),
    ] {
        checked(test).exits(1, saying);
    }
}

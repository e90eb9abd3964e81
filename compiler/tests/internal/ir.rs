//! The IR's promises, and what code generation does with one that is broken.

use std::collections::HashSet;

use super::programs::with_deep_stacks;
use crate::codegen::{RequestShape, probe};
use crate::ir::{
    Expr, ExprKind, Extent, Overlap, Path, ReadWriteSet, Root, StatementKind, Ty, UpToRenaming,
    Variable,
};
use crate::kubernetes::{Catalog, Release};
use crate::lint::ApprovedPolicy;
use crate::project::{Project, analyze};

fn approved(source: &str) -> (Project, ApprovedPolicy) {
    let project = Project::of_text("a.admit", source, &Catalog::new(Release::default()));
    let (index, unit, file) = project.inputs().next().unwrap();
    let mut diagnostics = project.diagnostics.clone();
    let written = unit.module.policies().next().unwrap();
    let policy = analyze(project.scope(index, file), written, &mut diagnostics);
    let policy = policy.unwrap_or_else(|| panic!("{diagnostics:?}"));
    (project, policy)
}

/// The value of the last `let` among the statements, as checked for a Pod.
fn last_value(statements: &str) -> Expr {
    let (_, policy) = approved(&format!(
        "policy a {{ match Pod {statements} remove spec.hostname }}"
    ));
    let mut values = policy.mutating[0]
        .body
        .iter()
        .filter_map(|statement| match &statement.kind {
            StatementKind::Let(named) => Some(named.value.clone()),
            _ => None,
        });
    values.next_back().unwrap()
}

fn value(expression: &str) -> Expr {
    last_value(&format!("let value = {expression}"))
}

/// The paths whose values it reads.
fn values_read(expr: &Expr) -> Vec<String> {
    let reads = expr
        .reads(Extent::Value)
        .into_iter()
        .filter(|read| read.extent == Extent::Value);
    let mut paths: Vec<String> = reads.map(|read| read.path.pattern().join(".")).collect();
    paths.sort();
    paths.dedup();
    paths
}

fn path(place: &str) -> Path {
    value(place).strict().path().unwrap()
}

#[test]
fn a_policy_can_be_sent_between_threads() {
    let (_, policy) = approved("policy a { match workloads remove pod.spec.hostname }");
    let kinds = std::thread::spawn(move || policy.mutating.len())
        .join()
        .unwrap();
    assert_eq!(kinds, 6);
}

#[test]
fn loops_that_differ_only_in_their_variables_are_equal_up_to_renaming() {
    let first = value("spec.containers.all(a, spec.containers.exists(b, a.name < b.name))");
    let renamed = value("spec.containers.all(x, spec.containers.exists(y, x.name < y.name))");
    let swapped = value("spec.containers.all(a, spec.containers.exists(b, b.name < a.name))");
    assert!(first != renamed);
    let distinct: HashSet<UpToRenaming<Expr>> = [&first, &renamed, &swapped]
        .map(|each| UpToRenaming(each.clone()))
        .into();
    assert_eq!(distinct.len(), 2);
    assert!(UpToRenaming(first) == UpToRenaming(renamed));
}

#[test]
fn bodies_are_compared_up_to_renaming_too() {
    let policies = [
        "for c in containers { let dir = c.name default c.workingDir = dir }",
        "for each in containers { default each.workingDir = each.name }",
        "for each in containers { set each.workingDir = each.name }",
    ]
    .map(|body| approved(&format!("policy a {{ match Pod {body} }}")).1);
    let [first, renamed, other] = policies
        .each_ref()
        .map(|policy| UpToRenaming(policy.mutating[0].body.as_slice()));
    assert!(first == renamed && first != other);
    assert_eq!(HashSet::from([first, renamed, other]).len(), 2);
}

#[test]
fn nested_fallbacks_are_analysed_without_doubling_the_work() {
    let nested = (0..28).fold("spec.hostname".to_owned(), |inner, _| {
        format!("([{{ k: {inner} }}][spec.priority] ?? {{ k: \"z\" }}).k")
    });
    let read = with_deep_stacks(|| values_read(&value(&nested)));
    assert_eq!(read, ["spec.hostname", "spec.priority"]);
}

#[test]
fn a_name_does_not_change_what_an_expression_is() {
    let named = last_value("let labels = metadata.labels let team = labels.team");
    let plain = value("metadata.labels[\"team\"]");
    assert_eq!(HashSet::from([named, plain]).len(), 1);
}

#[test]
fn reads_are_seen_through_every_form_that_passes_values_on() {
    let both = ["spec.containers.*.image", "spec.initContainers.*.image"];
    for statements in [
        "let a = spec.containers[0] let b = spec.initContainers[0] let v = [a.image, b.image]",
        "let v = (spec.initContainers[0] ?? spec.containers[0]).image",
        "let v = (has(old) ? spec.initContainers : spec.containers)[0].image",
        "let v = [spec.initContainers[0], spec.containers[0]][1].image",
        "let v = { a: containers, b: spec.ephemeralContainers }[\"a\"][0].image",
        "let v = containers.map(c, { own: c, other: c.name })[0].own.image",
        "let v = containers.filter(c, true).exists(c, c.image == \"a\")",
    ] {
        assert_eq!(values_read(&last_value(statements)), both, "{statements}");
    }
}

#[test]
fn a_selector_reads_its_labels() {
    let accesses = [
        "set metadata.labels[\"mesh\"] = \"on\"",
        "select objects \"mesh in (on)\" remove spec.hostname",
        "select namespaces \"mesh=on\" remove spec.hostname",
    ]
    .map(|body| {
        let (_, policy) = approved(&format!("policy a {{ match Pod {body} }}"));
        ReadWriteSet::of(&policy, &policy.mutating[0])
    });
    let [labeller, by_object, by_namespace] = &accesses;
    assert!(labeller.may_disturb(by_object));
    assert!(!labeller.may_disturb(by_namespace));
}

#[test]
fn a_long_chain_of_macros_is_analysed_in_one_pass_for_each() {
    let chain = ".map(x, x + x)".repeat(40);
    let expr = value(&format!("spec.containers.map(c, c.name){chain}"));
    assert_eq!(values_read(&expr), ["spec.containers.*.name"]);
}

#[test]
fn computed_keys_overlap_unless_their_constant_ends_differ() {
    let computed = path("metadata.labels[f\"team.{metadata.name}\"]");
    assert_eq!(
        computed.overlap(&path("metadata.labels[\"team.a\"]")),
        Overlap::Same
    );
    assert_eq!(
        computed.overlap(&path("metadata.labels[\"tier\"]")),
        Overlap::Disjoint
    );
    assert_eq!(
        computed.overlap(&path("old.metadata.labels")),
        Overlap::Disjoint
    );
    assert_eq!(
        computed.overlap(&path("metadata")),
        Overlap::Inside { depth: 2 }
    );
    assert_eq!(
        Path::new(Root::Object, ["metadata"]).overlap(&computed),
        Overlap::Around
    );
}

#[test]
fn an_expression_keeps_the_uses_that_led_to_it() {
    let (project, policy) = approved(
        "fn inner(x) = [x.trim()] fn outer(x) = inner(x)
         policy a { match Pod let v = outer(metadata.name) remove spec.hostname }",
    );
    let mut found = Vec::new();
    policy.mutating[0].body[0].expressions()[0].walk(&mut |inner| {
        if matches!(inner.kind, ExprKind::Call { .. }) {
            let spans = [inner.span()]
                .into_iter()
                .chain(inner.provenance.uses.spans());
            found.extend(spans.map(|span| project.sources.excerpt(span)));
        }
    });
    assert_eq!(found, ["x.trim()", "inner", "outer"]);
}

#[test]
fn a_broken_invariant_gives_no_cel() {
    let unbound = Variable::new("stray", Ty::Bool).expr();
    let mistake = Expr::invalid().typed(Ty::Bool).holds();
    for broken in [unbound, mistake] {
        assert!(
            probe(&broken, &RequestShape::default()).is_err(),
            "{broken:?}"
        );
    }
}

use super::*;
use crate::diagnostic::Code;
use crate::project::Target;

fn load(files: &[(&str, &str)], input: &str, wanted: Inputs) -> Result<Project, LoadError> {
    let provider: InMemory = files.iter().copied().collect();
    Project::load(
        &provider,
        &ProjectSettings::default(),
        &[input.into()],
        wanted,
    )
}

/// Each diagnostic's code, and the text that it points at.
fn mistakes(project: &Project) -> Vec<(Code, &str)> {
    let diagnostics = project.diagnostics.iter();
    diagnostics
        .map(|found| (found.code, project.sources.excerpt(found.span)))
        .collect()
}

#[test]
fn a_file_is_loaded_once_by_whatever_path_and_before_those_that_import_it() {
    let files = [
        (
            "a.admit",
            r#"import "lib/b.admit" import "c.admit" import "./c.admit""#,
        ),
        ("lib/b.admit", r#"import "../c.admit""#),
        ("c.admit", "const c = 1"),
    ];
    let project = load(&files, "a.admit", Inputs::Rules).unwrap();
    let imports: Vec<&[usize]> = project.units.iter().map(|unit| &unit.imports[..]).collect();
    assert_eq!(imports, [&[][..], &[0], &[1, 0]]);
    let inputs: Vec<usize> = project.inputs().map(|(unit, ..)| unit).collect();
    assert_eq!(inputs, [2]);
}

#[test]
fn a_cycle_and_a_missing_file_are_reported_at_their_paths() {
    let files = [
        ("a.admit", r#"import "b.admit" import "imports.admit""#),
        ("b.admit", r#"import "a.admit""#),
    ];
    let project = load(&files, "a.admit", Inputs::Rules).unwrap();
    assert_eq!(
        mistakes(&project),
        [
            (Code::Cycle, r#""a.admit""#),
            (Code::UnreadableFile, r#""imports.admit""#)
        ]
    );
    assert!(project.has_unresolved_reference());
}

#[test]
fn each_path_records_the_file_that_it_resolved_to() {
    let rules = r#"import "old/lib.admit" import "lib.admit" schema "crds" use "p.yaml"
        test "t" { given "pod.yaml" expect unchanged }"#;
    let files = [
        ("a.admit", rules),
        ("old/lib.admit", r#"import "deep.admit""#),
        ("old/deep.admit", ""),
        ("lib.admit", ""),
        ("crds/a.yaml", "# CustomResourceDefinition"),
        ("crds/template.yaml", "{{ not yaml"),
        (
            "p.yaml",
            "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy}",
        ),
        ("pod.yaml", ""),
    ];
    let project = load(&files, "a.admit", Inputs::Rules).unwrap();
    assert_eq!(mistakes(&project), []);
    let (_, _, file) = project.inputs().next().unwrap();
    let resolved: Vec<&str> = file
        .references
        .iter()
        .map(|each| project.sources.name(project.file_of(&each.target).unwrap()))
        .collect();
    assert_eq!(
        resolved,
        [
            "old/lib.admit",
            "lib.admit",
            "crds/a.yaml",
            "p.yaml",
            "pod.yaml"
        ]
    );
    let deep = project.units[0].module.file;
    assert_eq!(project.sources.name(deep), "old/deep.admit");
    assert_eq!(
        project.reference_to(file, deep).unwrap().target,
        Target::Unit(1)
    );
}

#[test]
fn inputs_of_the_wrong_kind_are_refused() {
    let files = [("values.yaml", "a: 1")];
    assert!(matches!(
        load(&files, "values.yaml", Inputs::Rules),
        Err(LoadError::NotARuleFile { .. })
    ));
    assert!(matches!(
        load(&files, ".", Inputs::RulesAndYaml),
        Err(LoadError::NoInputs { .. })
    ));
}

#[test]
fn a_text_alone_takes_its_schemas_from_the_catalog() {
    let catalog = Catalog::new(Release::default());
    let project = Project::of_text("a.admit", r#"schema "crds.yaml""#, &catalog);
    assert_eq!(mistakes(&project), []);
    assert!(project.units[0].module.is_whole);
}

//! kubectl and Helm install the shipped policies, and the server stores exactly what was emitted.

use std::path::Path;
use std::process::Command;

use super::files::admitc;
use crate::admission::BuiltinPlugins;
use crate::object::{Value, read_documents};
use crate::server::Server;

/// Runs a script in the folder that has the kubeconfig, and gives what it prints.
fn run(folder: &Path, script: &str) -> String {
    let output = Command::new("sh")
        .args(["-c", &format!("PATH=$KUBEBUILDER_ASSETS:$PATH; {script}")])
        .current_dir(folder)
        .env("KUBECONFIG", "kubeconfig")
        .env("HOME", folder)
        .env("ADMITC", admitc())
        .env("POLICIES", concat!(env!("CARGO_MANIFEST_DIR"), "/policies"))
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{script}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn specs(objects: &str) -> Vec<Value> {
    read_documents(objects)
        .into_iter()
        .map(|document| document.unwrap().value.field("spec").clone())
        .collect()
}

#[test]
#[ignore = "needs kube-apiserver, kubectl and helm"]
fn the_stored_specs_are_the_emitted_ones() {
    let server = Server::start(BuiltinPlugins::On, []).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let kubeconfig = server.client.kubeconfig().to_string();
    std::fs::write(folder.join("kubeconfig"), kubeconfig).unwrap();
    let get = "kubectl get -f plain.yaml -o json";

    let compile = r#""$ADMITC" compile "$POLICIES" --kubernetes 1.34 | tee plain.yaml"#;
    let emitted = specs(&run(folder, compile));
    assert!(emitted.len() > 10);
    run(folder, "kubectl apply -f plain.yaml");
    assert_eq!(specs(&run(folder, get)), emitted);
    run(folder, "kubectl delete -f plain.yaml");

    // The chart is compiled for the default release, and has to find this server's by itself.
    let compile = r#""$ADMITC" compile "$POLICIES" --out chart --format helm"#;
    run(folder, compile);
    run(folder, "helm install policies chart");
    assert_eq!(specs(&run(folder, get)), emitted);
}

//! kubectl and Helm install the shipped policies, and the server stores exactly what was emitted.

use std::process::Command;

use crate::object::{Value, read_documents};
use crate::server::Server;

#[test]
#[ignore = "needs kube-apiserver, kubectl and helm"]
fn the_stored_specs_are_the_emitted_ones() {
    let (server, folder) = (
        Server::start(true, []).unwrap(),
        tempfile::tempdir().unwrap(),
    );
    std::fs::write(
        folder.path().join("kubeconfig"),
        server.client.kubeconfig().to_string(),
    )
    .unwrap();
    let admitc = std::env::current_exe()
        .unwrap()
        .parent()
        .unwrap()
        .with_file_name("admitc");
    let run = |script: &str| {
        let mut command = Command::new("sh");
        command
            .args(["-c", &format!("PATH=$KUBEBUILDER_ASSETS:$PATH; {script}")])
            .current_dir(folder.path())
            .env("KUBECONFIG", "kubeconfig")
            .env("HOME", folder.path());
        let output = command
            .env("ADMITC", &admitc)
            .env("POLICIES", concat!(env!("CARGO_MANIFEST_DIR"), "/policies"))
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        read_documents(&String::from_utf8(output.stdout).unwrap())
            .into_iter()
            .flatten()
            .map(|document| document.value.field("spec").clone())
            .collect::<Vec<Value>>()
    };
    let emitted = run("\"$ADMITC\" compile \"$POLICIES\" --kubernetes 1.34 | tee plain.yaml");
    assert!(emitted.len() > 10);
    assert_eq!(
        run("kubectl apply -f plain.yaml >&2 && kubectl get -f plain.yaml -o json"),
        emitted
    );
    // The chart is compiled for the default version, and has to find this server's by itself.
    run(
        "kubectl delete -f plain.yaml && \"$ADMITC\" compile \"$POLICIES\" --out chart --format helm && helm install policies chart",
    );
    assert_eq!(run("kubectl get -f plain.yaml -o json"), emitted);
}

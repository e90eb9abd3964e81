//! A kube-apiserver with kube-controller-manager. It has no scheduler and no kubelet, so Pods stay
//! pending, and go at once when they are deleted.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::specimen::Specimen;
use super::subject::Subject;
use crate::admission::BuiltinPlugins;
use crate::kubernetes::Resource;
use crate::object::{Value, object};
use crate::server::{Server, path_of, program};

/// A wait ends when nothing has moved for so long. A slow machine only makes it longer.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(500);

/// It ends with the controller manager, and ends that when its standard input closes, which happens
/// however the test ends.
const GUARD: &str = r#"
exec 3<&0
"$@" </dev/null & manager=$!
{ read -r _ <&3; kill -9 $manager; } & watcher=$!
wait $manager
kill $watcher 2>/dev/null
"#;

const MANAGER_FLAGS: [&str; 9] = [
    "--kubeconfig=kubeconfig",
    "--secure-port=0",
    "--leader-elect=false",
    "--use-service-account-credentials",
    "--kube-api-qps=1000",
    "--kube-api-burst=1000",
    "--concurrent-namespace-syncs=8",
    "--controller-start-interval=0",
    "--controllers=deployment-controller,replicaset-controller,statefulset-controller,\
     daemonset-controller,job-controller,namespace-controller,garbage-collector-controller,\
     serviceaccount-controller,persistentvolumeclaim-protection-controller,\
     persistentvolume-protection-controller",
];

pub(super) struct Cluster {
    manager: Child,
    pub(super) server: Server,
    /// It has the kubeconfig.
    pub(super) folder: tempfile::TempDir,
}

/// Objects as they were stored at one time, by path.
pub(super) struct Snapshot(BTreeMap<String, Value>);

impl Snapshot {
    /// Null if it does not exist.
    pub(super) fn of(&self, specimen: &Specimen<'_>) -> &Value {
        self.0.get(&specimen.path()).unwrap_or(&Value::Null)
    }
}

/// Asks what is still pending until nothing is, and gives what is left if that stops shrinking.
pub(super) fn settle<T>(mut pending: impl FnMut() -> Vec<T>) -> Vec<T> {
    let mut fewest = usize::MAX;
    let mut moved_at = Instant::now();
    loop {
        let asked_at = Instant::now();
        let left = pending();
        if left.len() < fewest {
            fewest = left.len();
            moved_at = Instant::now();
        }
        if left.is_empty() || moved_at.elapsed() > PATIENCE {
            return left;
        }
        // Asking must not take the processor from those who are waited for.
        std::thread::sleep(asked_at.elapsed().clamp(POLL, 10 * POLL));
    }
}

impl Cluster {
    pub(super) fn start(subjects: &[Subject]) -> Self {
        let mut server = Server::start(BuiltinPlugins::On, []).unwrap();
        // The observer of dry runs would only slow each request down.
        let webhooks = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations";
        let response = server.client.send("DELETE", webhooks, &Value::Null, None);
        response.body.unwrap();
        // Before the controllers start, since they look for new kinds only now and then.
        for subject in subjects {
            server.define(&subject.catalog).unwrap();
        }

        let folder = tempfile::tempdir().unwrap();
        let kubeconfig = server.client.kubeconfig().to_string();
        std::fs::write(folder.path().join("kubeconfig"), kubeconfig).unwrap();
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", GUARD, "admitc-controllers"])
            .arg(program("kube-controller-manager").unwrap())
            .args(MANAGER_FLAGS)
            .current_dir(folder.path())
            .env_clear()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(File::create(folder.path().join("manager.log")).unwrap());
        let cluster = Self {
            manager: command.spawn().unwrap(),
            server,
            folder,
        };
        cluster.add_node();
        cluster
    }

    /// For DaemonSets to make a Pod.
    fn add_node(&self) {
        let client = &self.server.client;
        let labels = object! { "disk" => "ssd" };
        let node = object! { "metadata" => object! { "name" => "node", "labels" => labels } };
        let mut stored = client.post("/api/v1/nodes", &node).unwrap();
        // The server taints a new node as not ready.
        stored.unset("spec.taints");
        let response = client.send("PUT", "/api/v1/nodes/node", &stored, None);
        response.body.unwrap();
    }

    pub(super) fn assert_controllers_run(&mut self) {
        if self.manager.try_wait().unwrap().is_some() {
            let log = std::fs::read_to_string(self.folder.path().join("manager.log")).unwrap();
            let lines: Vec<&str> = log.lines().collect();
            let end = lines[lines.len().saturating_sub(60)..].join("\n");
            panic!("kube-controller-manager has ended. Its log ends:\n{end}");
        }
    }

    /// `selector` is a field selector, or empty.
    pub(super) fn list(&self, collection: &str, selector: &str) -> Vec<Value> {
        let mut items = Vec::new();
        let mut token = String::new();
        loop {
            // The client reads at most 10 MB.
            let path = format!("{collection}?limit=400&fieldSelector={selector}&continue={token}");
            let page = self.server.client.get(&path).unwrap();
            items.extend_from_slice(page.field("items").items());
            token = page.at("metadata.continue").text().to_owned();
            if token.is_empty() {
                return items;
            }
        }
    }

    /// In all namespaces.
    pub(super) fn list_all(&self, resource: &Resource) -> Vec<Value> {
        let mut everywhere = resource.clone();
        everywhere.namespaced = false;
        self.list(&path_of(&everywhere, "", ""), "")
    }

    /// Every object of the kinds of these specimens.
    pub(super) fn snapshot(&self, specimens: &[&Specimen<'_>]) -> Snapshot {
        let mut objects = BTreeMap::new();
        let mut listed = BTreeSet::new();
        for Specimen { resource, .. } in specimens {
            if !listed.insert(&resource.kind) {
                continue;
            }
            for object in self.list_all(resource) {
                let namespace = object.at("metadata.namespace").text();
                let path = path_of(resource, namespace, object.at("metadata.name").text());
                objects.insert(path, object);
            }
        }
        Snapshot(objects)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes the guard's standard input first.
        let _ = self.manager.wait();
    }
}

//! Starts etcd and kube-apiserver, and makes sure that they end when admitc does.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rcgen::{CertifiedKey, KeyPair};

use super::static_policies;
use crate::admission::BuiltinPlugins;
use crate::kubernetes::{Gate, GateSettings, Release};

const MUTATING_PLUGINS: &str = "ServiceAccount,DefaultTolerationSeconds,Priority,\
    TaintNodesByCondition,StorageObjectInUseProtection,RuntimeClass,PodSecurity,LimitRanger,\
    DefaultStorageClass,DefaultIngressClass,PodTopologyLabels";

/// Its standard input closes however admitc ends, even by SIGKILL. No signal handler can promise
/// that.
const GUARD: &str = r#"
cd "$1" || exit
"$2" $4 >etcd.log 2>&1 </dev/null & etcd=$!
"$3" $5 >server.log 2>&1 </dev/null & server=$!
echo $server >pid
trap 'kill -9 $server $etcd; wait; cd /; rm -rf "$1"; exit' HUP INT TERM
read -r _
kill -9 $server $etcd; wait; cd /; rm -rf "$1"
"#;

pub(super) struct Settings {
    pub(super) builtin_plugins: BuiltinPlugins,
    /// Without it, everyone may do anything.
    pub(super) uses_rbac: bool,
    pub(super) loads_static: bool,
    pub(super) gates: GateSettings,
    /// Some gates start informers for alpha and beta APIs. Without those it never gets ready.
    pub(super) serves_all_apis: bool,
}

pub(super) struct Processes {
    guard: Child,
    folder: tempfile::TempDir,
    pub(super) server_port: u16,
    pub(super) etcd_port: u16,
    pub(super) token: String,
}

pub(crate) fn program(name: &str) -> Result<PathBuf, String> {
    let folders = match (
        std::env::var_os("KUBEBUILDER_ASSETS"),
        std::env::var_os("PATH"),
    ) {
        (Some(assets), _) if !assets.is_empty() => vec![PathBuf::from(assets)],
        (_, Some(path)) => std::env::split_paths(&path).collect(),
        (_, None) => Vec::new(),
    };
    let mut candidates = folders.iter().map(|folder| folder.join(name));
    let Some(found) = candidates.find(|path| path.is_file()) else {
        return Err(format!(
            "cannot find `{name}`; set KUBEBUILDER_ASSETS to a folder with kube-apiserver and \
             etcd, or leave it unset and put them on PATH"
        ));
    };
    // The guard runs it from another folder.
    std::path::absolute(found).map_err(|error| format!("cannot find `{name}`: {error}"))
}

/// The wanted gates that the server can take, and that of mutating policies.
pub(super) fn gates_for_server(wanted: &GateSettings) -> Result<GateSettings, String> {
    let mut gates = wanted.clone();
    if !wanted.is_empty()
        && let Some(release) = release_of(&program("kube-apiserver")?)
    {
        gates = wanted.known_to(release);
    }
    gates
        .set(Gate::MutatingAdmissionPolicy.name(), true)
        .map_err(|fault| fault.to_string())?;
    Ok(gates)
}

/// None if it is no release that admitc knows. It then judges the gates itself, when it starts.
fn release_of(server: &Path) -> Option<Release> {
    let answer = Command::new(server).arg("--version").output().ok()?;
    // Such as `Kubernetes v1.34.3-eks-1`.
    let answer = String::from_utf8(answer.stdout).ok()?;
    let version = answer.split_whitespace().nth(1)?;
    version.split(['-', '+']).next()?.parse().ok()
}

fn free_ports() -> io::Result<[u16; 3]> {
    let mut ports = [0; 3];
    // Each stays bound until all are known, so that they differ.
    let mut listeners = Vec::new();
    for port in &mut ports {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        *port = listener.local_addr()?.port();
        listeners.push(listener);
    }
    Ok(ports)
}

fn etcd_flags(port: u16, peer_port: u16) -> String {
    format!(
        "--data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:{port} \
         --advertise-client-urls=http://127.0.0.1:{port} \
         --listen-peer-urls=http://127.0.0.1:{peer_port}"
    )
}

fn server_flags(port: u16, etcd_port: u16, settings: &Settings) -> String {
    let authorization = if settings.uses_rbac {
        "RBAC"
    } else {
        "AlwaysAllow"
    };
    let disabled = if settings.builtin_plugins.are_on() {
        ""
    } else {
        MUTATING_PLUGINS
    };
    let gates = &settings.gates;
    let apis = if settings.serves_all_apis {
        "api/all"
    } else {
        "admissionregistration.k8s.io/v1beta1"
    };
    let admission_file = if settings.loads_static {
        static_policies::CONFIGURATION_FILE
    } else {
        ""
    };
    format!(
        "--etcd-servers=http://127.0.0.1:{etcd_port} --secure-port={port} \
         --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
         --tls-cert-file=cert.pem --tls-private-key-file=key.pem \
         --endpoint-reconciler-type=none --anonymous-auth=false \
         --token-auth-file=tokens --authorization-mode={authorization} \
         --allow-privileged=true --service-cluster-ip-range=10.0.0.0/16 \
         --service-account-issuer=https://127.0.0.1 --service-account-key-file=cert.pem \
         --service-account-signing-key-file=key.pem \
         --feature-gates={gates} \
         --runtime-config={apis}=true \
         --admission-control-config-file={admission_file} \
         --disable-admission-plugins={disabled}"
    )
}

fn private_folder() -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("admitc-server-").tempdir()
}

impl Processes {
    pub(super) fn start(
        identity: &CertifiedKey<KeyPair>,
        settings: &Settings,
    ) -> Result<Self, String> {
        let programs = [program("etcd")?, program("kube-apiserver")?];
        let mut secret = [0; 24];
        super::cryptography()
            .secure_random
            .fill(&mut secret)
            .map_err(|_| "the system gave no random bytes")?;
        let token: String = secret.iter().map(|byte| format!("{byte:02x}")).collect();
        Self::spawn(&programs, identity, token, settings)
            .map_err(|error| format!("cannot start kube-apiserver: {error}"))
    }

    fn spawn(
        programs: &[PathBuf; 2],
        identity: &CertifiedKey<KeyPair>,
        token: String,
        settings: &Settings,
    ) -> io::Result<Self> {
        let folder = private_folder()?;
        let [etcd_port, peer_port, server_port] = free_ports()?;
        let files = [
            ("cert.pem", identity.cert.pem()),
            ("key.pem", identity.signing_key.serialize_pem()),
            ("tokens", format!("{token},admin,1,system:masters\n")),
        ];
        for (name, text) in files {
            std::fs::write(folder.path().join(name), text)?;
        }
        static_policies::prepare(folder.path())?;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", GUARD, "admitc-server"])
            .arg(folder.path())
            .args(programs)
            .arg(etcd_flags(etcd_port, peer_port))
            .arg(server_flags(server_port, etcd_port, settings));
        // A variable such as ETCD_LISTEN_METRICS_URLS must not open another port.
        command
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // Ctrl-C goes to the terminal's process group, and the guard has to outlive it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Ok(Self {
            guard: command.spawn()?,
            folder,
            server_port,
            etcd_port,
            token,
        })
    }

    pub(super) fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub(super) fn has_ended(&mut self) -> bool {
        self.is_server_gone() || self.guard.try_wait().is_ok_and(|status| status.is_some())
    }

    /// The guard does not reap the server, so only `/proc` tells. Without it, a start that fails
    /// times out.
    fn is_server_gone(&self) -> bool {
        // The guard may not have written it yet.
        let pid = std::fs::read_to_string(self.folder.path().join("pid")).unwrap_or_default();
        if pid.is_empty() || !Path::new("/proc/self").exists() {
            return false;
        }
        match std::fs::read_to_string(Path::new("/proc").join(pid.trim()).join("status")) {
            Ok(status) => status.contains("State:\tZ"),
            Err(_) => true,
        }
    }

    pub(super) fn log_end(&self) -> String {
        let log = match std::fs::read_to_string(self.folder.path().join("server.log")) {
            Ok(log) => log,
            Err(error) => return format!("(it cannot be read: {error})"),
        };
        let lines: Vec<&str> = log.lines().collect();
        lines.split_at(lines.len().saturating_sub(5)).1.join("\n")
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        // Waiting closes the guard's standard input first.
        let _ = self.guard.wait();
    }
}

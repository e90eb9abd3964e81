//! Starts etcd and kube-apiserver, and makes sure that they end when admitc does.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rcgen::{CertifiedKey, KeyPair};

const MUTATING_PLUGINS: &str = "ServiceAccount,DefaultTolerationSeconds,Priority,TaintNodesByCondition,StorageObjectInUseProtection,\
    RuntimeClass,PodSecurity,LimitRanger,DefaultStorageClass,DefaultIngressClass";

/// Its standard input closes however admitc ends, even by SIGKILL. No signal handler can promise that.
const GUARD: &str = r#"
cd "$1" || exit
"$2" $4 >etcd.log 2>&1 </dev/null & etcd=$!
"$3" $5 >server.log 2>&1 </dev/null & server=$!
echo $server >pid
trap 'kill -9 $server $etcd; wait; cd /; rm -rf "$1"; exit' HUP INT TERM
read -r _
kill -9 $server $etcd; wait; cd /; rm -rf "$1"
"#;

pub(super) struct Processes {
    guard: Child,
    folder: tempfile::TempDir,
    pub(super) server_port: u16,
    pub(super) etcd_port: u16,
    pub(super) token: String,
}

fn program(name: &str) -> Result<PathBuf, String> {
    let assets = std::env::var_os("KUBEBUILDER_ASSETS")
        .filter(|folder| !folder.is_empty())
        .map(PathBuf::from);
    let folders = assets.map_or_else(
        || std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect(),
        |folder| vec![folder],
    );
    let found = folders
        .iter()
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .and_then(|path| std::path::absolute(path).ok());
    found.ok_or(format!("cannot find `{name}`; set KUBEBUILDER_ASSETS to a folder with kube-apiserver and etcd, or leave it unset and put them on PATH"))
}

fn free_ports() -> std::io::Result<[u16; 3]> {
    let bind = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0));
    let [a, b, c] = [bind()?, bind()?, bind()?];
    Ok([
        a.local_addr()?.port(),
        b.local_addr()?.port(),
        c.local_addr()?.port(),
    ])
}

fn private_folder() -> std::io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("admitc-server-").tempdir()
}

impl Processes {
    pub(super) fn start(
        identity: &CertifiedKey<KeyPair>,
        builtin_plugins: bool,
        uses_rbac: bool,
    ) -> Result<Self, String> {
        let programs = [program("etcd")?, program("kube-apiserver")?];
        let mut secret = [0; 24];
        super::cryptography()
            .secure_random
            .fill(&mut secret)
            .map_err(|_| "the system gave no random bytes")?;
        let token: String = secret.iter().map(|byte| format!("{byte:02x}")).collect();
        Self::spawn(&programs, identity, token, builtin_plugins, uses_rbac)
            .map_err(|error| format!("cannot start kube-apiserver: {error}"))
    }

    fn spawn(
        programs: &[PathBuf; 2],
        identity: &CertifiedKey<KeyPair>,
        token: String,
        builtin_plugins: bool,
        uses_rbac: bool,
    ) -> std::io::Result<Self> {
        let (folder, [etcd_port, peer_port, server_port]) = (private_folder()?, free_ports()?);
        let files = [
            ("cert.pem", identity.cert.pem()),
            ("key.pem", identity.signing_key.serialize_pem()),
            ("tokens", format!("{token},admin,1,system:masters\n")),
        ];
        files
            .iter()
            .try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
        let etcd = format!(
            "--data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:{etcd_port} \
             --advertise-client-urls=http://127.0.0.1:{etcd_port} --listen-peer-urls=http://127.0.0.1:{peer_port}"
        );
        let server = format!(
            "--etcd-servers=http://127.0.0.1:{etcd_port} --secure-port={server_port} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
             --tls-cert-file=cert.pem --tls-private-key-file=key.pem --endpoint-reconciler-type=none --anonymous-auth=false \
             --token-auth-file=tokens --authorization-mode={} --allow-privileged=true --service-cluster-ip-range=10.0.0.0/16 \
             --service-account-issuer=https://127.0.0.1 --service-account-key-file=cert.pem --service-account-signing-key-file=key.pem \
             --feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true --disable-admission-plugins={}",
            if uses_rbac { "RBAC" } else { "AlwaysAllow" },
            if builtin_plugins {
                ""
            } else {
                MUTATING_PLUGINS
            },
        );
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", GUARD, "admitc-server"])
            .arg(folder.path())
            .args(programs)
            .args([etcd, server]);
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

    pub(super) fn has_ended(&mut self) -> bool {
        let pid = std::fs::read_to_string(self.folder.path().join("pid")).unwrap_or_default();
        let state = std::fs::read_to_string(Path::new("/proc").join(pid.trim()).join("status"));
        let is_gone = !pid.is_empty()
            && Path::new("/proc/self").exists()
            && state.ok().is_none_or(|state| state.contains("State:\tZ"));
        is_gone || self.guard.try_wait().is_ok_and(|status| status.is_some())
    }

    pub(super) fn log_end(&self) -> String {
        let log =
            std::fs::read_to_string(self.folder.path().join("server.log")).unwrap_or_default();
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

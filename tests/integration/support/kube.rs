//! A real kube-apiserver with etcd, on loopback. No controller, scheduler or kubelet runs.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use serde_json::{Value, json};

use super::process::{Process, free_port, succeed, until};
use super::world::{Ran, World};

const ADMIN_TOKEN: &str = "admin-token";

struct Cluster {
    url: String,
    ca_file: PathBuf,
    namespaces: AtomicUsize,
    // Fields drop in order, and the apiserver must go before its store.
    _apiserver: Process,
    _etcd: Process,
    world: World,
}

/// One test's namespace, which enforces restricted Pod Security. It keeps the cluster alive.
pub struct Namespace {
    pub name: String,
    /// An administrator's, with this namespace as its default. Set `KUBECONFIG` to it.
    pub kubeconfig: String,
    cluster: Arc<Cluster>,
}

impl Cluster {
    /// Starting takes seconds, so tests that overlap share a cluster. The last to end stops it.
    fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        let cluster = running.upgrade().unwrap_or_else(|| Arc::new(Self::start()));
        *running = Arc::downgrade(&cluster);
        cluster
    }

    fn start() -> Self {
        let world = World::new();
        let root = world.folder(&[(
            "tokens.csv",
            &format!("{ADMIN_TOKEN},admin,1,system:masters\n"),
        )]);
        let [store, peers] =
            [free_port(), free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let mut etcd = world.command("etcd");
        etcd.current_dir(&root).args([
            "--data-dir",
            "etcd",
            "--initial-cluster",
            &format!("default={peers}"),
        ]);
        etcd.args([
            "--listen-client-urls",
            &store,
            "--advertise-client-urls",
            &store,
        ]);
        etcd.args([
            "--listen-peer-urls",
            &peers,
            "--initial-advertise-peer-urls",
            &peers,
        ]);
        let etcd = Process::start(&mut etcd, root.join("etcd.log"));

        let key = [
            "ecparam",
            "-name",
            "prime256v1",
            "-genkey",
            "-noout",
            "-out",
            "accounts.key",
        ];
        succeed(world.command("openssl").current_dir(&root).args(key));
        let port = free_port();
        let url = format!("https://127.0.0.1:{port}");
        let mut apiserver = world.command("kube-apiserver");
        apiserver.current_dir(&root).args([
            &format!("--etcd-servers={store}"),
            &format!("--secure-port={port}"),
            &format!("--service-account-issuer={url}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--cert-dir=.",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-key-file=accounts.key",
            "--service-account-signing-key-file=accounts.key",
        ]);
        let apiserver = Process::start(&mut apiserver, root.join("apiserver.log"));
        let ca_file = root.join("apiserver.crt");
        let cluster = Self {
            url,
            ca_file,
            namespaces: 0.into(),
            _apiserver: apiserver,
            _etcd: etcd,
            world,
        };
        until("the apiserver starts", || cluster.is_ready());
        cluster
    }

    fn is_ready(&self) -> bool {
        std::thread::sleep(std::time::Duration::from_millis(250));
        let mut curl = self.world.command("curl");
        curl.args([
            "--fail",
            "--max-time",
            "10",
            "--oauth2-bearer",
            ADMIN_TOKEN,
            "--cacert",
        ])
        .arg(&self.ca_file);
        curl.arg(format!("{}/readyz", self.url))
            .output()
            .unwrap()
            .status
            .success()
    }

    fn kubeconfig(&self, namespace: &str, token: &str) -> String {
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": self.ca_file}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}],
        });
        self.world
            .folder(&[("kubeconfig", &config.to_string())])
            .join("kubeconfig")
            .display()
            .to_string()
    }
}

impl Namespace {
    pub fn new() -> Self {
        let cluster = Cluster::shared();
        let name = format!(
            "test-{}",
            cluster.namespaces.fetch_add(1, Ordering::Relaxed)
        );
        let namespace = Self {
            kubeconfig: cluster.kubeconfig(&name, ADMIN_TOKEN),
            name,
            cluster,
        };
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        namespace.create(&[
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace.name, "labels": labels}}),
            // A Pod needs this account, and no controller is there to make it.
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}),
        ]);
        namespace
    }

    /// `kubectl` or `helm`, as the administrator and in this namespace.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self.cluster.world.command(program);
        command.env("KUBECONFIG", &self.kubeconfig);
        command
    }

    /// A call that must succeed. It gives the standard output.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.try_kubectl(args).exits(0).out
    }

    pub fn try_kubectl(&self, args: &[&str]) -> Ran {
        let output = self.command("kubectl").args(args).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code(),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }

    /// `kubectl ARGS --filename` on these manifests.
    pub fn submit(&self, args: &[&str], manifests: &str) -> Ran {
        let folder = self.cluster.world.folder(&[("manifests.yaml", manifests)]);
        self.try_kubectl(
            &[
                args,
                &[
                    "--filename",
                    folder.join("manifests.yaml").to_str().unwrap(),
                ],
            ]
            .concat(),
        )
    }

    #[track_caller]
    pub fn create(&self, objects: &[Value]) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.submit(&["create", "--validate=false"], &list.to_string())
            .exits(0);
    }

    /// An object such as `lease/tagpin`, which must exist.
    #[track_caller]
    pub fn get(&self, object: &str) -> Value {
        self.try_kubectl(&["get", object, "--output=json"])
            .exits(0)
            .json()
    }

    /// The kubeconfig of a service account that exists.
    pub fn kubeconfig_of(&self, account: &str) -> String {
        self.cluster.kubeconfig(
            &self.name,
            self.kubectl(&["create", "token", account]).trim(),
        )
    }

    /// The kubeconfig of a new service account that may do only `verbs` (`get,update`) to `resource` here.
    pub fn account(&self, name: &str, verbs: &str, resource: &str) -> String {
        let subject = format!("--serviceaccount={}:{name}", self.name);
        self.kubectl(&["create", "serviceaccount", name]);
        self.kubectl(&[
            "create",
            "role",
            name,
            "--verb",
            verbs,
            "--resource",
            resource,
        ]);
        self.kubectl(&["create", "rolebinding", name, "--role", name, &subject]);
        self.kubeconfig_of(name)
    }
}

//! The Helm chart: what it renders, and whether the federator runs on that.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use data_encoding::BASE64;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use crate::programs::program::{fails, program, succeeds};
use crate::support::{
    Backend, Endpoint, Federator, KEY, Process, basic, binary, eventually_eq, function, password,
};

const CHART: &str = "config/helm/faas-federated";
const SAMPLE: &str = "--set-file=routing=config/helm/routing.yaml";
const IMAGE: &str = "--set=image.repository=registry.example.com/faas-federated";
const LOGINS: &str = "--set=secrets[0].name=backend-logins";
const BACKUP: &str = "--set=backup.enabled=true,backup.claim=backups";
const OPTIONS: &str = "--set=ingress.enabled=true,ingress.hosts={faas.example.com},\
    ingress.tlsSecret=tls,serviceMonitor.enabled=true,service.type=LoadBalancer";

fn template(values: &[&str]) -> Command {
    let mut command = program("helm");
    command.args(["template", "faas-federated", CHART]).args(values);
    command
}

/// The rendered objects, and the two Secrets that the manual has the user make.
struct Release(Vec<Value>);

impl Release {
    fn render(values: &[&str]) -> Self {
        let mut objects: Vec<Value> =
            serde_saphyr::from_multiple(&succeeds(template(values).arg(IMAGE))).unwrap();
        let login = |name| BASE64.encode(password(name).as_bytes());
        let logins = json!({"east-password": login("east"), "west-password": login("west")});
        let key = BASE64.encode(KEY.as_bytes());
        let federation = json!({"admin-password": login("admin"), "federation-key": key});
        for (name, data) in [("backend-logins", logins), ("faas-federated", federation)] {
            objects.push(json!({"kind": "Secret", "metadata": {"name": name}, "data": data}));
        }
        Self(objects)
    }

    fn all(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |object| object["kind"] == kind)
    }

    fn one(&self, kind: &str) -> &Value {
        self.all(kind).next().unwrap_or_else(|| panic!("no {kind}"))
    }

    fn pod(&self) -> &Value {
        &self.one("Deployment")["spec"]["template"]["spec"]
    }

    fn container(&self) -> &Value {
        &self.pod()["containers"][0]
    }

    /// Lays the pod's volume out as a kubelet does: each file is a link through `..data`.
    fn mount(&self) -> TempDir {
        let volume = TempDir::new().unwrap();
        let inside = |name: &str| volume.path().join(name);
        fs::create_dir(inside("..first")).unwrap();
        symlink("..first", inside("..data")).unwrap();
        for source in self.pod()["volumes"][0]["projected"]["sources"].as_array().unwrap() {
            let (kind, name) = match source.get("secret") {
                Some(secret) => ("Secret", &secret["name"]),
                None => ("ConfigMap", &source["configMap"]["name"]),
            };
            let object = self.all(kind).find(|object| object["metadata"]["name"] == *name).unwrap();
            for (file, value) in object["data"].as_object().unwrap() {
                let text = value.as_str().unwrap();
                let content = if kind == "Secret" {
                    BASE64.decode(text.as_bytes()).unwrap()
                } else {
                    text.into()
                };
                fs::write(inside("..first").join(file), content).unwrap();
                symlink(format!("..data/{file}"), inside(file)).unwrap();
            }
        }
        volume
    }
}

#[test]
#[ignore = "needs helm"]
fn it_lints_and_its_sample_routing_file_passes_check() {
    succeeds(
        program("helm").args(["lint", "--strict", CHART, IMAGE, SAMPLE, LOGINS, OPTIONS, BACKUP]),
    );
    let volume = Release::render(&[SAMPLE, LOGINS]).mount();
    succeeds(binary().arg("check").arg(volume.path().join("routing.yaml")));
}

#[test]
#[ignore = "needs helm"]
fn it_renders_the_same_manifests_each_time() {
    let render = || succeeds(&mut template(&[IMAGE, SAMPLE, LOGINS, OPTIONS]));
    assert_eq!(render(), render());
}

#[tokio::test]
#[ignore = "needs helm"]
async fn the_pods_command_serves_and_ends_gracefully() {
    let east = Backend::gateway("east");
    let routing = format!(
        "auth: {{users: {{admin: {{password_file: admin-password, role: admin}}}}}}\n\
         key_file: federation-key\n\
         backends:\n  east:\n    url: {}\n    labels: {{tier: 1.10, note: '{{{{ x }}}}'}}\n    \
         auth: {{username: admin, password_file: east-password}}\n\
         timeouts: {{connect: 10s, list: 10s}}\n",
        east.url()
    );
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, &routing).unwrap();
    let release =
        Release::render(&[&format!("--set-file=routing={}", file.path().display()), LOGINS]);
    let volume = release.mount();
    let mounted = |name| fs::read_to_string(volume.path().join(name)).unwrap();
    assert_eq!(mounted("routing.yaml"), routing);

    let container = release.container();
    let mount_path = container["volumeMounts"][0]["mountPath"].as_str().unwrap();
    let args = container["args"].as_array().unwrap().iter().map(|arg| {
        let arg = arg.as_str().unwrap().replace(mount_path, volume.path().to_str().unwrap());
        arg.replace("[::]:8080", "127.0.0.1:0").replace("[::]:8082", "127.0.0.1:0")
    });
    let mut process = Process::spawn(binary().args(args));
    let at = |address: String| Endpoint::at(address.parse().unwrap());
    let federator = at(process.await_printed("listening on http://").await)
        .authorized(&basic("admin", &mounted("admin-password")));
    let admin = at(process.await_printed("admin on http://").await);
    let probe = async |name: &str| {
        let request = &container[name]["httpGet"];
        let port =
            if request["port"] == "http" { federator.anonymous() } else { admin.anonymous() };
        port.get(request["path"].as_str().unwrap()).await.status
    };
    eventually_eq("readiness", 200, async || probe("readinessProbe").await).await;
    federator.deploy(function("echo")).await.expect(202);
    federator.await_served_by("echo", "east").await;

    process.signal(Signal::TERM);
    eventually_eq("readiness", 503, async || probe("readinessProbe").await).await;
    assert_eq!(probe("livenessProbe").await, 200);
    federator.call("echo").await.expect(200);
    assert_eq!(process.exit_code().await, Some(0));
}

#[tokio::test]
#[ignore = "needs helm"]
async fn the_cron_jobs_command_writes_a_backup_and_keeps_the_last() {
    let east = Backend::gateway("east");
    let federator = Federator::start(&[&east], "").await;
    federator.deploy(function("echo")).await.expect(202);
    let release = Release::render(&[SAMPLE, BACKUP, "--set=nodeSelector.disk=ssd"]);
    let template = &release.one("CronJob")["spec"]["jobTemplate"]["spec"]["template"];
    let selector = &release.one("Deployment")["spec"]["selector"]["matchLabels"];
    let name_label = "app.kubernetes.io/name";
    assert_ne!(template["metadata"]["labels"][name_label], selector[name_label]);
    for pod in [&template["spec"], release.pod()] {
        assert_eq!(pod["nodeSelector"], json!({"disk": "ssd"}));
    }

    let volumes = TempDir::new().unwrap();
    fs::write(volumes.path().join("password"), password("admin")).unwrap();
    let args = template["spec"]["containers"][0]["args"].as_array().unwrap().iter().map(|arg| {
        let arg = arg.as_str().unwrap().replace("http://faas-federated:8080", &federator.url());
        let local = format!("={}/", volumes.path().display());
        arg.replace("=/backups/", &local).replace("=/login/", &local)
    });
    for _ in 0..2 {
        assert_eq!(Process::spawn(binary().args(args.clone())).exit_code().await, Some(0));
    }
    for file in ["federation.json", "federation.json.1"] {
        assert!(fs::read_to_string(volumes.path().join(file)).unwrap().contains("example/echo:1"));
    }
}

#[test]
#[ignore = "needs helm"]
fn the_pod_has_no_privileges_and_time_to_stop() {
    let release = Release::render(&[SAMPLE, "--set=shutdown.timeoutSeconds=300"]);
    let mut kinds: Vec<_> =
        release.0.iter().map(|object| object["kind"].as_str().unwrap()).collect();
    kinds.sort_unstable();
    kinds.dedup();
    assert_eq!(kinds, ["ConfigMap", "Deployment", "PodDisruptionBudget", "Secret", "Service"]);
    assert_eq!(release.one("Deployment")["spec"]["replicas"], 2);

    let (pod, container) = (release.pod(), release.container());
    assert_eq!(pod["automountServiceAccountToken"], false);
    assert_eq!(pod["securityContext"]["runAsNonRoot"], true);
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
    assert_eq!(container["volumeMounts"][0].get("subPath"), None);
    assert!(pod["terminationGracePeriodSeconds"].as_u64().unwrap() > 305);
    assert!(container["image"].as_str().unwrap().ends_with(env!("CARGO_PKG_VERSION")));
}

#[test]
#[ignore = "needs helm"]
fn only_the_service_monitor_reaches_the_admin_port() {
    let release = Release::render(&[SAMPLE, OPTIONS]);
    let service = |target: &str| {
        let mut services = release.all("Service");
        services.find(|service| service["spec"]["ports"][0]["targetPort"] == target).unwrap()
    };
    let (public, metrics) = (service("http"), service("admin"));
    assert_eq!(public["spec"]["ports"].as_array().unwrap().len(), 1);
    assert_eq!(metrics["spec"].get("type"), None);

    let path = &release.one("Ingress")["spec"]["rules"][0]["http"]["paths"][0];
    assert_eq!(path["backend"]["service"]["name"], public["metadata"]["name"]);
    let monitor = &release.one("ServiceMonitor")["spec"];
    assert_eq!(monitor["endpoints"][0]["port"], metrics["spec"]["ports"][0]["name"]);
    for (label, value) in monitor["selector"]["matchLabels"].as_object().unwrap() {
        assert_eq!(metrics["metadata"]["labels"][label], *value);
    }
}

#[test]
#[ignore = "needs helm"]
fn a_config_map_of_your_own_replaces_the_charts_and_your_secrets_come_last() {
    let release = Release::render(&["--set=routingConfigMap=ours", LOGINS]);
    assert_eq!((release.all("ConfigMap").count(), release.all("Secret").count()), (0, 2));
    assert_eq!(
        release.pod()["volumes"][0]["projected"]["sources"],
        json!([{"configMap": {"name": "ours"}}, {"secret": {"name": "faas-federated", "optional": true}}, {"secret": {"name": "backend-logins"}}])
    );
}

#[test]
#[ignore = "needs helm"]
fn bad_values_are_refused_with_their_name() {
    for (case, values, cause) in [
        ("no image", &[SAMPLE][..], "image.repository"),
        ("no routing file", &[IMAGE], "--set-file routing"),
        ("two routing files", &[IMAGE, SAMPLE, "--set=routingConfigMap=ours"], "either"),
        ("routing as a map", &[IMAGE, "--set=routing.auth=none"], "routing"),
        ("backup without a claim", &[IMAGE, SAMPLE, "--set=backup.enabled=true"], "backup.claim"),
        ("unknown value", &[IMAGE, SAMPLE, "--set=replicaCount=3"], "replicaCount"),
        ("ingress without hosts", &[IMAGE, SAMPLE, "--set=ingress.enabled=true"], "ingress.hosts"),
    ] {
        println!("case: {case}");
        let error = fails(&mut template(values));
        assert!(error.contains(cause), "{values:?}: {error}");
    }
}

#[test]
#[ignore = "needs Helm"]
fn only_the_federators_can_reach_the_lambda_provider_and_only_it_has_the_rights() {
    let settings = "--set=lambda.enabled=true,lambda.region=eu-west-1,lambda.table=records,\
        lambda.functionRole=arn:aws:iam::123456789012:role/run,lambda.providerRole=the-role";
    let release = Release::render(&[SAMPLE, settings]);
    let pods: Vec<&Value> = release.all("Deployment").map(|one| &one["spec"]["template"]).collect();
    let [federator, provider] = pods[..] else { panic!("not two Deployments") };
    let selects = |selector: &Value, pod: &Value| {
        let mut labels = selector.as_object().unwrap().iter();
        labels.all(|(key, value)| pod["metadata"]["labels"][key] == *value)
    };
    for service in release.all("Service") {
        let is_providers = service["metadata"]["name"] == "faas-federated-lambda";
        assert_eq!(selects(&service["spec"]["selector"], provider), is_providers);
        assert_eq!(selects(&service["spec"]["selector"], federator), !is_providers);
    }
    let policy = &release.one("NetworkPolicy")["spec"];
    assert!(selects(&policy["podSelector"]["matchLabels"], provider));
    assert!(selects(&policy["ingress"][0]["from"][0]["podSelector"]["matchLabels"], federator));
    let account = &release.one("ServiceAccount")["metadata"];
    assert_eq!(account["annotations"]["eks.amazonaws.com/role-arn"], "the-role");
    assert_eq!(provider["spec"]["serviceAccountName"], account["name"]);
    assert_eq!(federator["spec"]["serviceAccountName"], "default");

    // The flags are understood, so the provider gets as far as its password.
    let flags = provider["spec"]["containers"][0]["args"].as_array().unwrap();
    let refusal = fails(binary().args(flags.iter().map(|flag| flag.as_str().unwrap())));
    assert!(
        refusal.contains("lambda-password") || refusal.contains("--features lambda"),
        "{refusal}"
    );
}

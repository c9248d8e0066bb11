//! The origin, and the proxies in front of it.

use std::fs::{self, File};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::common;
use crate::process::{Cores, Process, free_port, get, pinned, wait_until};

pub const HUGE_BYTES: u64 = 1 << 30;

/// The build that is measured.
pub fn binary() -> String {
    std::env::var("BENCH_BINARY").unwrap_or(env!("CARGO_BIN_EXE_faas-federated").to_owned())
}

pub struct Rig {
    pub origin_port: u16,
    /// It offers HTTP/2.
    pub origin_tls_port: u16,
    _origin: Process,
    directory: TempDir,
}

pub struct Proxy {
    pub name: String,
    pub port: u16,
    pub is_encrypted: bool,
    pub process: Process,
}

pub struct Federator {
    pub proxy: Proxy,
    pub admin_port: u16,
    pub routing_file: PathBuf,
}

/// Each function has `copies` of them, on backends that follow each other.
#[derive(Clone, Copy)]
pub struct Size {
    pub functions: usize,
    pub backends: usize,
    pub copies: usize,
}

/// How a proxy is started.
#[derive(Clone, Copy)]
pub struct Setup {
    pub is_encrypted: bool,
    /// Under callgrind.
    pub is_counted: bool,
    /// More of the federator's routing file. It brings its own `auth`.
    pub routes: Option<&'static str>,
    pub cores: Cores,
    /// A port that leads to the origin's TLS, in place of its plain port.
    pub link: Option<u16>,
}

impl Setup {
    pub const PLAIN: Self = Self {
        is_encrypted: false,
        is_counted: false,
        routes: None,
        cores: Cores::Proxy,
        link: None,
    };
    pub const TLS: Self = Self { is_encrypted: true, ..Self::PLAIN };
}

impl Size {
    pub const SMALL: Self = Self { functions: 1, backends: 2, copies: 2 };
}

impl Rig {
    pub fn start() -> Self {
        let (directory, origin_port, origin_tls_port) =
            (TempDir::new().unwrap(), free_port(), free_port());
        let path = |name| directory.path().join(name);
        let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        let pem = identity.cert.pem() + &identity.signing_key.serialize_pem();
        fs::write(path("identity.pem"), pem).unwrap();
        fs::write(path("key"), common::KEY).unwrap();
        fs::write(path("large"), vec![b'x'; 1 << 20]).unwrap();
        File::create(path("huge")).unwrap().set_len(HUGE_BYTES).unwrap();
        let settings = include_str!("origin.conf")
            .replace("@ORIGIN@", &origin_port.to_string())
            .replace("@ORIGIN_TLS@", &origin_tls_port.to_string())
            .replace("@ANSWER@", &"x".repeat(1024));
        fs::write(path("origin.conf"), settings).unwrap();
        let mut nginx = pinned(Cores::Others, "nginx");
        nginx.args(["-e", "stderr", "-c", "origin.conf", "-p"]).arg(directory.path());
        let origin = Process::serving(&mut nginx, origin_port);
        Self { origin_port, origin_tls_port, _origin: origin, directory }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// The federator first, then its rivals.
    pub fn proxies(&self, setup @ Setup { is_encrypted, .. }: Setup) -> Vec<Proxy> {
        let federator = self.federator(Size::SMALL, setup).proxy;
        let root = self.directory.path().to_str().unwrap();
        let nginx = ["-e", "stderr", "-p", root, "-c"];
        let rivals = [
            ("nginx", include_str!("nginx.conf"), nginx.as_slice()),
            ("haproxy", include_str!("haproxy.cfg"), &["-db", "-f"]),
        ];
        let rivals = rivals.map(|(name, template, arguments)| {
            let (port, file) = (free_port(), self.path(&format!("{name}.conf")));
            let if_encrypted = |text| if is_encrypted { text } else { "" };
            let if_linked = |text| if setup.link.is_some() { text } else { "" };
            let settings = template
                .replace("@ORIGIN@", &setup.link.unwrap_or(self.origin_port).to_string())
                .replace("@S@", if_linked("s"))
                .replace("@HAPROXY_LINK@", if_linked("ssl verify none alpn h2"))
                .replace("@PORT@", &port.to_string())
                .replace("@NGINX_TLS@", if_encrypted("ssl"))
                .replace("@HAPROXY_TLS@", if_encrypted("ssl crt identity.pem"));
            fs::write(&file, settings).unwrap();
            let mut command = self.command(name, setup);
            let process =
                Process::serving(command.current_dir(root).args(arguments).arg(file), port);
            Proxy { name: name.to_owned(), port, is_encrypted, process }
        });
        [federator].into_iter().chain(rivals).collect()
    }

    /// On its default settings, with a key. Returns once it has read every backend.
    pub fn federator(&self, size: Size, setup: Setup) -> Federator {
        self.serve(self.publish(size, None), setup)
    }

    /// A federator over `count` others of this size, which come after it.
    pub fn nested(&self, count: usize, size: Size) -> (Federator, Vec<Federator>) {
        let below = Setup { cores: Cores::Others, ..Setup::PLAIN };
        let regions: Vec<Federator> =
            (0..count).map(|region| self.serve(self.publish(size, Some(region)), below)).collect();
        let text = common::routing_file(regions.iter().map(|region| region.proxy.url("")));
        // The regions share one core, so together they take longer than one would on its own machine.
        fs::write(self.path("nested.yaml"), text + "timeouts: {list: 10s}\n").unwrap();
        (self.serve(self.path("nested.yaml"), Setup::PLAIN), regions)
    }

    pub fn serve(
        &self,
        routing_file: PathBuf,
        setup @ Setup { is_encrypted, .. }: Setup,
    ) -> Federator {
        let (port, admin_port) = (free_port(), free_port());
        if let Some(routes) = setup.routes {
            let text = fs::read_to_string(&routing_file).unwrap();
            fs::write(&routing_file, text.replace("auth: none", routes)).unwrap();
        }
        if let Some(link) = setup.link {
            let plain = format!("url: 'http://127.0.0.1:{}", self.origin_port);
            let linked = format!("tls: {{ca_file: identity.pem}}, url: 'https://localhost:{link}");
            let text = fs::read_to_string(&routing_file).unwrap();
            assert!(text.contains(&plain));
            fs::write(&routing_file, text.replace(&plain, &linked)).unwrap();
        }
        let mut command = self.command(&binary(), setup);
        command.args(["serve", "--log-level", "error", "--config"]).arg(&routing_file);
        command.args(["--listen", &format!("127.0.0.1:{port}")]);
        command.args(["--admin-listen", &format!("127.0.0.1:{admin_port}")]);
        if is_encrypted {
            let pem = self.path("identity.pem");
            command.arg("--tls-cert").arg(&pem).arg("--tls-key").arg(&pem);
        }
        let process = Process::serving(&mut command, port);
        wait_until("it to be ready", || get(admin_port, "/readyz").is_some());
        let proxy = Proxy { name: "federator".to_owned(), port, is_encrypted, process };
        Federator { proxy, admin_port, routing_file }
    }

    fn command(&self, program: &str, setup: Setup) -> Command {
        if !setup.is_counted {
            return pinned(setup.cores, program);
        }
        let mut command = pinned(Cores::Proxy, "valgrind");
        command.args(["-q", "--tool=callgrind", "--fair-sched=yes"]);
        command
            .arg(format!("--callgrind-out-file={}", self.path("profile.%p").display()))
            .arg(program);
        command
    }

    /// Gives the origin the listings of a federation, and returns its routing file.
    pub fn publish(
        &self,
        Size { functions, backends, copies }: Size,
        region: Option<usize>,
    ) -> PathBuf {
        let suffix = region.map(|region| format!("-{region}")).unwrap_or_default();
        let (name, keys) = (format!("{functions}-{backends}-{copies}{suffix}"), common::keys());
        let first = region.unwrap_or(0) * functions;
        let mut listings = vec![Vec::new(); backends];
        for index in 0..functions {
            let holders: Vec<usize> = (index..index + copies).map(|at| at % backends).collect();
            let status = common::status(region, first + index, &holders, &keys);
            holders.iter().for_each(|holder| listings[*holder].push(status.clone()));
        }
        for (index, listing) in listings.iter().enumerate() {
            let folder = self.path(&format!("{name}/{}/system", common::backend_name(index)));
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("functions"), serde_json::to_vec(listing).unwrap()).unwrap();
        }
        let base = format!("http://127.0.0.1:{}/{name}", self.origin_port);
        let file = self.path(&format!("{name}.yaml"));
        fs::write(
            &file,
            common::routing_file(
                (0..backends).map(|index| format!("{base}/{}", common::backend_name(index))),
            ),
        )
        .unwrap();
        file
    }
}

impl Proxy {
    pub fn url(&self, path: &str) -> String {
        let scheme = if self.is_encrypted { "https" } else { "http" };
        format!("{scheme}://127.0.0.1:{}{path}", self.port)
    }

    pub fn connect(&self) -> TcpStream {
        TcpStream::connect(("127.0.0.1", self.port)).unwrap()
    }
}

//! A throwaway certificate authority, and one certificate from it.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// Paths of PEM files. The certificate names `localhost` and `127.0.0.1`, and suits a server or a client.
#[derive(Clone, Debug)]
pub struct Certificates {
    /// The authority's certificate.
    pub ca: PathBuf,
    /// The certificate that it signed.
    pub cert: PathBuf,
    /// That certificate's key.
    pub key: PathBuf,
}

impl Certificates {
    /// Writes `ca.pem`, `cert.pem` and `key.pem` into `dir`, from a new authority.
    pub fn write(dir: &Path) -> Self {
        let files = Self { ca: dir.join("ca.pem"), cert: dir.join("cert.pem"), key: dir.join("key.pem") };
        files.generate().expect("test certificates");
        files
    }

    fn generate(&self) -> Result<(), Box<dyn std::error::Error>> {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "fahao test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let key = KeyPair::generate()?;
        let cert = CertificateParams::new(["localhost".to_owned(), "127.0.0.1".to_owned()])?
            .signed_by(&key, &authority)?;
        std::fs::write(&self.ca, authority.pem())?;
        std::fs::write(&self.cert, cert.pem())?;
        std::fs::write(&self.key, key.serialize_pem())?;
        Ok(std::fs::set_permissions(&self.key, std::fs::Permissions::from_mode(0o600))?)
    }
}

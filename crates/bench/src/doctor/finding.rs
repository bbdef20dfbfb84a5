use serde::Serialize;

use super::speed::Speed;

/// The system, or one folder.
#[derive(Serialize)]
pub struct Topic {
    pub name: String,
    pub findings: Vec<Finding>,
    pub speed: Option<Speed>,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub verdict: Verdict,
    pub found: String,
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    /// Matters only while measuring.
    Noise,
    Warning,
    Unknown,
}

impl Finding {
    pub(super) fn ok(check: &'static str, found: impl Into<String>) -> Self {
        Self { check, verdict: Verdict::Ok, found: found.into(), remedy: None }
    }

    pub(super) fn unknown(check: &'static str, why: impl Into<String>) -> Self {
        Self { verdict: Verdict::Unknown, ..Self::ok(check, why) }
    }

    pub(super) fn warn_if(self, is_bad: bool, remedy: impl Into<String>) -> Self {
        if is_bad { Self { verdict: Verdict::Warning, remedy: Some(remedy.into()), ..self } } else { self }
    }

    pub(super) fn noise_if(self, is_bad: bool, remedy: &str) -> Self {
        if is_bad { Self { verdict: Verdict::Noise, remedy: Some(remedy.into()), ..self } } else { self }
    }
}

pub fn text(topics: &[Topic]) -> String {
    let mut text = String::new();
    for topic in topics {
        text += &format!("{}\n", topic.name);
        for Finding { check, verdict, found, remedy } in &topic.findings {
            let verdict = match verdict {
                Verdict::Ok => "ok",
                Verdict::Noise => "noise",
                Verdict::Warning => "WARNING",
                Verdict::Unknown => "unknown",
            };
            text += &format!("  {verdict:8} {check:17} {found}\n");
            for line in remedy.iter().flat_map(|remedy| remedy.lines()) {
                text += &format!("{:29}{line}\n", "");
            }
        }
        text += "\n";
    }
    let findings = topics.iter().flat_map(|topic| &topic.findings);
    let warnings = findings.filter(|finding| finding.verdict == Verdict::Warning).count();
    text + &crate::figures::counted(warnings as u64, "warning") + ". Nothing was changed.\n"
}

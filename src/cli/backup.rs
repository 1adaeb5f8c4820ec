//! `uvcount backup`

use super::Output;
use crate::domain::Invalid;
use crate::server::Deployment;

#[derive(clap::Args)]
pub struct Arguments {}

pub async fn run(_: Arguments, _: &Deployment) -> Output {
    Err(Invalid("backup is not built yet".to_owned()).into())
}

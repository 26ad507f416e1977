//! Refuses a role whose powers a read-only transaction does not keep from the server's files and
//! programs.

use anyhow::{Result, bail};
use tokio_postgres::{Client, SimpleQueryMessage};

/// Gives the first such power, and for functions the statement that takes them away. A query can
/// switch to any role that its own is a member of, so those count too.
const DANGEROUS_POWER: &str = "
    WITH reachable AS (
        SELECT oid, rolname, rolsuper FROM pg_catalog.pg_roles
        WHERE pg_catalog.pg_has_role(session_user, oid, 'MEMBER')
    ), granted AS (
        SELECT proname,
            pg_catalog.format('%I.%I(%s)', nspname, proname, pg_catalog.oidvectortypes(proargtypes)) AS signature,
            CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::pg_catalog.regrole::pg_catalog.text END AS holder
        FROM pg_catalog.pg_proc JOIN pg_catalog.pg_namespace AS space ON space.oid = pronamespace,
            pg_catalog.aclexplode(coalesce(proacl, pg_catalog.acldefault('f', proowner)))
        WHERE proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_ls_dir', 'pg_stat_file', 'lo_import',
                          'lo_export', 'pg_file_write', 'pg_file_rename', 'pg_file_unlink', 'dblink',
                          'dblink_exec', 'dblink_connect', 'dblink_connect_u')
          AND prolang IN (12, 13) -- internal and C: the others only wrap these
          AND (grantee = 0 OR grantee IN (SELECT oid FROM reachable))
    )
    (SELECT 'is a superuser, or can become one', NULL FROM reachable WHERE rolsuper)
    UNION ALL
    (SELECT 'is a member of ' || rolname, NULL FROM reachable
     WHERE rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program'))
    UNION ALL
    (SELECT 'can run ' || pg_catalog.min(proname::pg_catalog.text),
        'REVOKE EXECUTE ON FUNCTION ' || pg_catalog.string_agg(DISTINCT signature, ', ')
            || ' FROM ' || pg_catalog.string_agg(DISTINCT holder, ', ')
     FROM granted HAVING pg_catalog.count(*) > 0)
    LIMIT 1";

pub(super) async fn check(client: &Client) -> Result<()> {
    for message in client.simple_query(DANGEROUS_POWER).await.map_err(super::explain)? {
        let SimpleQueryMessage::Row(row) = message else { continue };
        let power = row.try_get(0)?.unwrap_or_default();
        let cause =
            format!("its role {power}, so a query could reach the server's files or programs");
        match row.try_get(1)? {
            None => bail!("{cause}; the user can bind it with a role that has only SELECT"),
            Some(revoke) => bail!(
                "{cause}. A superuser can end that in this database, and then GRANT the functions \
                 to the roles that need them: {revoke};"
            ),
        }
    }
    Ok(())
}

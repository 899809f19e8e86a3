#include "config/options.h"

#include <span>

#include "base/error.h"
#include "base/one_of.h"
#include "base/strings.h"
#include "value/literal.h"
#include "value/order.h"

namespace brine {
namespace {

// clang-format off
constexpr std::string_view kHonoured[] = {
    "decrypt_pillar=[]", "decrypt_pillar_delimiter=':'", "decrypt_pillar_default='gpg'",
    "decrypt_pillar_renderers=['gpg']", "gpg_decrypt_must_succeed=True", "master_tops_first=False", "module_dirs=[]",
    "returner_dirs=[]", "grains_dirs=[]", "states_dirs=[]", "render_dirs=[]", "outputter_dirs=[]", "utils_dirs=[]",
    "state_aggregate=False", "verify_env=True",
    "providers={}", "disable_returners=[]", "autoload_dynamic_modules=True", "clean_dynamic_modules=True",
    "extmod_whitelist={}", "extmod_blacklist={}", "python_executable='/usr/bin/python3'", "python_timeout=3600",
    "user='root'", "root_dir='/'", "id=''", "cachedir='/var/cache/salt/minion'", "append_minionid_config_dirs=[]",
    "cache_jobs=False", "grains_blacklist=[]", "grains_deep_merge=False", "conf_file='/etc/salt/minion'",
    "backup_mode=''", "renderer='jinja|yaml'", "renderer_whitelist=[]", "renderer_blacklist=[]", "failhard=False",
    "saltenv=None", "lock_saltenv=False", "pillarenv=None", "pillarenv_from_saltenv=False", "pillar_opts=False",
    "pillar_source_merging_strategy='smart'", "pillar_merge_lists=False", "pillar_includes_override_sls=False",
    "extension_modules=''", "state_top='top.sls'", "state_top_saltenv=None", "file_client='remote'", "local=False",
    "file_roots={'base': ['/srv/salt', '/srv/spm/salt']}", "top_file_merging_strategy='merge'", "env_order=[]",
    "default_top='base'", "file_ignore_regex=[]", "file_ignore_glob=[]", "fileserver_followsymlinks=True",
    "fileserver_ignoresymlinks=False", "pillar_roots={'base': ['/srv/pillar', '/srv/spm/pillar']}", "unique_jid=False",
    "hash_type='sha256'", "disable_modules=[]", "whitelist_modules=[]", "whitelist_state_modules=[]",
    "log_file='/var/log/salt/minion'", "log_level='warning'", "log_level_logfile=None", "log_datefmt='%H:%M:%S'",
    "log_datefmt_logfile='%Y-%m-%d %H:%M:%S'", "log_fmt_console='[%(levelname)-8s] %(message)s'",
    "log_fmt_logfile='%(asctime)s,%(msecs)03d [%(name)-17s:%(lineno)-4d][%(levelname)-8s][%(process)d] %(message)s'",
    "test=False", "enable_fqdns_grains=False", "enable_gpu_grains=True", "state_verbose=True", "state_output='full'",
    "state_output_diff=False", "state_output_profile=True", "state_auto_order=True", "state_queue=False",
    "state_max_parallel=0", "grains={}", "default_include='minion.d/*.conf'", "minion_id_caching=True",
    "minion_id_lowercase=False", "minion_id_remove_domain=False", "http_connect_timeout=20.0",
    "http_request_timeout=3600.0", "http_max_body=107374182400", "proxy_host=''", "proxy_username=''",
    "proxy_password=''", "proxy_port=0", "disabled_requisites=[]", "global_state_conditions=None", "master_type='str'",
    "interface='0.0.0.0'", "master='salt'", "master_port=4506", "master_finger=''", "master_shuffle=False",
    "master_alive_interval=0", "pki_dir='/etc/salt/pki/minion'", "sock_dir='/var/run/salt/minion'",
    "random_startup_delay=0", "request_channel_timeout=60", "startup_states=''", "sls_list=[]", "top_file=''",
    "mine_enabled=True", "mine_interval=60", "acceptance_wait_time=10", "rejected_retry=False", "recon_max=10000",
    "recon_default=1000", "pidfile='/var/run/salt-minion.pid'", "keysize=2048", "auth_timeout=5", "random_master=False",
    "pub_ret=True", "minion_jid_queue_hwm=100", "multifunc_ordered=False", "autosign_timeout=120",
    "source_interface_name=''", "source_address=''", "source_ret_port=0", "master_failback=False",
    "master_failback_interval=0", "verify_master_pubkey_sign=False", "always_verify_signature=False",
    "master_sign_key_name='master_sign'", "start_event_grains=[]", "file_recv=False", "file_recv_max_size=100",
    "on_demand_ext_pillar=['libvirt', 'virtkey']", "state_events=False", "loop_interval=1", "grains_refresh_every=0",
    "minion_restart_command=[]", "beacons_dirs=[]", "mask_secrets=True", "retry_handlers=True", "journal=True",
    "salt_channel=True", "sign_pub_messages=False", "minion_sign_messages=False", "encryption_algorithm='OAEP-SHA1'",
    "signing_algorithm='PKCS1v15-SHA1'", "journal_max_bytes=268435456", "journal_max_file_bytes=4194304",
    "schedule={}", "scheduler_before_connect=False", "log_granular_levels={}", "log_rotate_max_bytes=0",
    "log_rotate_backup_count=0",
    "reactor_worker_threads=10", "reactor_worker_hwm=10000", "reactor_niceness=None",
    "fileserver_backend=['roots']", "gitfs_update_interval=60", "git_pillar_update_interval=60",
    "git_pillar_base='master'", "git_pillar_branch='master'", "git_pillar_env=''", "git_pillar_fallback=''",
    "git_pillar_root=''", "git_pillar_ssl_verify=True", "git_pillar_user=''", "git_pillar_password=''",
    "git_pillar_insecure_auth=False", "git_pillar_privkey=''", "git_pillar_pubkey=''", "git_pillar_passphrase=''",
    "git_pillar_refspecs=['+refs/heads/*:refs/remotes/origin/*', '+refs/tags/*:refs/tags/*']",
    "git_pillar_includes=True", "git_pillar_proxy=''", "git_pillar_ref_types=['branch', 'tag', 'sha']",
    "git_pillar_disable_saltenv_mapping=False", "gitfs_remotes=[]", "gitfs_mountpoint=''", "gitfs_root=''",
    "gitfs_base='master'", "gitfs_fallback=''", "gitfs_user=''", "gitfs_password=''", "gitfs_insecure_auth=False",
    "gitfs_privkey=''", "gitfs_pubkey=''", "gitfs_passphrase=''", "gitfs_saltenv_whitelist=[]",
    "gitfs_saltenv_blacklist=[]", "gitfs_ssl_verify=True", "gitfs_saltenv=[]",
    "gitfs_ref_types=['branch', 'tag', 'sha']",
    "gitfs_refspecs=['+refs/heads/*:refs/remotes/origin/*', '+refs/tags/*:refs/tags/*']",
    "gitfs_disable_saltenv_mapping=False", "gitfs_proxy=''",
    "secret_keys=['*password*', '*passwd*', '*passphrase*', '*secret*', '*token*', '*private_key*', '*api_key*']",
};

// Those that only a master has, or for which it has other defaults.
constexpr std::string_view kForMaster[] = {
    "id=''", "ret_port=4506", "publish_port=4505", "timeout=5", "worker_threads=5", "keep_jobs_seconds=86400",
    "job_store_max_bytes=1073741824", "job_cache=True", "auto_accept=False", "max_minions=0", "peer={}", "peer_run={}",
    "nodegroups={}", "master_tops={}", "ext_pillar=[]", "runner_dirs=[]", "pillar_safe_render_error=True",
    "show_timeout=True", "show_jid=False", "cli_summary=False", "loop_interval=60", "file_client='local'",
    "default_include='master.d/*.conf'", "pki_dir='/etc/salt/pki/master'", "cachedir='/var/cache/salt/master'",
    "sock_dir='/var/run/salt/master'", "log_file='/var/log/salt/master'", "pidfile='/var/run/salt-master.pid'",
    "jinja_env={}", "jinja_sls_env={}", "jinja_trim_blocks=False", "jinja_lstrip_blocks=False",
    "master_sign_pubkey=False", "master_use_pubkey_signature=False",
    "master_pubkey_signature='master_pubkey_signature'", "presence_events=False", "runner_returns=True",
    "reactor=[]", "external_auth={}", "token_expire=43200", "token_expire_user_override=False", "permissive_acl=False",
    "netapi_enable_clients=[]", "rest_timeout=300", "api_pidfile='/var/run/salt-api.pid'",
    "api_logfile='/var/log/salt/api'",
    "shared_store=None", "allow_minion_key_revoke=True", "publish_session=86400",
    "publish_signing_algorithm='PKCS1v15-SHA1'",
};

// These tune Salt's internals, or are refused below by the programs that they concern. Templates can still read them.
constexpr std::string_view kWithoutEffect[] = {
    "master_uri_format='default'", "source_publish_port=0", "syndic_finger=''",
    "grains_cache=False", "grains_cache_expiration=300", "sock_pool_size=1", "pillar_mask_output=True",
    "pillar_cache=False", "pillar_cache_ttl=3600", "pillar_cache_backend='disk'", "request_channel_tries=3",
    "gpg_cache=False", "gpg_cache_ttl=86400", "gpg_cache_backend='disk'", "roots_update_interval=60",
    "hgfs_update_interval=60", "minionfs_update_interval=60", "s3fs_update_interval=60", "svnfs_update_interval=60",
    "git_pillar_global_lock=True", "git_pillar_depth=1", "gitfs_global_lock=True", "gitfs_depth=1",
    "optimization_order=[0, 1, 2]",
    "publisher_acl={}", "publisher_acl_blacklist={}", "open_mode=False", "auto_accept=True", "multiprocessing=True",
    "process_count_max=-1", "mine_return_job=False", "ipc_mode='ipc'", "ipc_write_buffer=0", "ipv6=None",
    "file_buffer_size=262144", "tcp_pub_port=4510", "tcp_pull_port=4511", "tcp_authentication_retries=5",
    "tcp_reconnect_backoff=1", "log_fmt_jid='[JID: %(jid)s]'", "log_fmt_minion_id='[%(minion_id)s]'",
    "max_event_size=1048576",
    "enable_legacy_startup_events=True", "ext_job_cache=''", "cython_enable=False", "enable_zip_modules=False",
    "snapper_states_config='root'", "acceptance_wait_time_max=0",
    "permissive_pki_access=False", "update_url=False", "update_restart_services=[]", "retry_dns=30",
    "retry_dns_count=None", "resolve_dns_fallback=True", "recon_randomize=True", "return_retry_timer=5",
    "return_retry_timer_max=10", "return_retry_tries=3", "resource_pillar_key='resources'", "syndic_retries=3",
    "random_reauth_delay=10", "range_server='range:80'", "reactor_refresh_interval=60",
    "engines=[]", "tcp_keepalive=True", "tcp_keepalive_idle=300", "tcp_keepalive_cnt=-1",
    "tcp_keepalive_intvl=-1", "modules_max_memory=-1", "transport='zeromq'", "auth_tries=7", "auth_retries=0",
    "master_tries=-1", "auth_safemode=False", "cluster_mode=False", "restart_on_error=False", "ping_interval=0",
    "username=None", "password=None", "zmq_filtering=False", "zmq_monitor=True", "cache_sreqs=True", "cmd_safe=True",
    "event_match_type='startswith'", "ssl=None", "disable_aes_with_tls=False", "beacons_before_connect=False",
    "cache='localfs'", "salt_cp_chunk_size=65536",
    "discovery=False", "ssh_merge_pillar=True", "use_os_truststore=False",
    "features={}",
    "keys.cache_driver='localfs_key'", "pillar.cache_driver=None",
};

// These change what Salt does, and Brine lacks them. 
constexpr std::string_view kRefused[] = {
    "id_function={}", "use_master_when_local=False", "snapper_states=False",
    "sudo_user=''", "fips_mode=False", "logstash_zmq_handler=None",
};

constexpr std::string_view kRefusedWithMaster[] = {
    "open_mode=False", "ssl=None", "discovery=False",
};

constexpr std::string_view kRefusedByMinion[] = {
    "engines=[]", "process_count_max=-1", "ext_job_cache=''", "mine_return_job=False",
};

constexpr std::string_view kRefusedByMaster[] = {
    "open_mode=False", "engines=[]", "order_masters=False", "cluster_id=None", "event_return=''",
    "ext_job_cache=''", "master_job_cache='local_cache'", "cache='localfs'", "minion_data_cache=True", "sudo_acl=False",
    "eauth_acl_module=''", "key_pass=None", "ssl=None", "archive_jobs=False", "enable_ssh_minions=False",
    "keys.cache_driver='localfs_key'", "mine_get=None", "signing_key_pass=None",
};
// clang-format on

using Table = std::span<const std::string_view>;

void add_defaults(Dict& options, Table table) {
  for (const std::string_view spec : table) {
    const Partition option = partition(spec, "=");
    options.set(option.before, parse_literal(option.after));
  }
}

[[noreturn]] void refuse(std::string_view option) {
  fail(Fault::Unsupported, "Brine does not support the '{}' option", option);
}

}  // namespace

Dict default_options() {
  Dict options;
  options.reserve(std::size(kHonoured) + std::size(kWithoutEffect) + std::size(kRefused));
  for (const Table table : {Table(kHonoured), Table(kWithoutEffect), Table(kRefused)}) add_defaults(options, table);
  return options;
}

Dict default_master_options() {
  Dict options = default_options();
  add_defaults(options, kForMaster);
  return options;
}

void refuse_unsupported_options(const Dict& options, Use use) {
  constexpr Table kByUse[] = {kRefused, kRefusedWithMaster, kRefusedByMinion, kRefusedByMaster};
  Strings lacking;
  for (const std::string_view spec : kByUse[static_cast<size_t>(use)]) {
    const Partition option = partition(spec, "=");
    const Value usual = parse_literal(option.after), value = options.get(option.before, usual);
    if ((value.truthy() || usual.is_true()) && value != usual) lacking.emplace_back(option.before);
  }
  for (const std::string& backend : use == Use::Any ? to_strings(options.get("fileserver_backend")) : Strings()) {
    if (!is_one_of(backend, {"roots", "git", "gitfs"})) lacking.push_back("fileserver_backend: " + backend);
  }
  const Value kind = options.get("master_type");
  if (use == Use::WithMaster && kind != "str" && kind != "failover")
    lacking.push_back(fmt::format("master_type: {}", kind));
  if (!lacking.empty()) refuse(join(lacking, "', nor '"));
}

}  // namespace brine

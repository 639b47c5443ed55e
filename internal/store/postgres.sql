-- The schema, and every operation of the store. It knows nothing of what the entries mean.
--
-- A record's name is a letter and a key: e for an entry, c for a durable counter, m for another
-- counter, and w for a client's witness. The record `version` has the newest version, and `lost`
-- flags a store that went back in time. One table holds them all, so no restore shows one without
-- the others. Times are Unix milliseconds.
--
-- Each operation is one statement and one transaction, and needs nothing of its session. Durable
-- commits take turns under one lock. The m counters are locked by row, in the order of their ids.
--
-- The functions are stored in the database, and replicas of two releases may share it. So they
-- belong to the stored format: one that changes needs a new name.

-- The number spells "toolpin". This is also the lock of durable commits.
select pg_advisory_xact_lock(32773621649795438);

do $$ begin
  -- IF NOT EXISTS would need the right to create a schema, and would lock the table.
  if not exists (select from pg_namespace where nspname = 'toolpin') then
    create schema toolpin;
  end if;
  if not exists (select from pg_tables where schemaname = 'toolpin' and tablename = 'records') then
    create table toolpin.records (
      -- An id is the name. A name that is too long for an index is cut and hashed, and kept in long_name.
      id bytea primary key,
      long_name bytea,
      version bigint not null default 0,
      -- 0 is never.
      expires bigint not null default 0,
      -- This changes seldom, so most updates of a busy counter touch no index.
      due bigint generated always as (nullif(expires, 0) / 10000) stored,
      count bigint not null default 0,
      value bytea
    ) with (fillfactor = 80, autovacuum_vacuum_scale_factor = 0.02);
    create index on toolpin.records (due) where due is not null;
  end if;
end $$;

create or replace function toolpin.micros() returns bigint language sql volatile
return (extract(epoch from clock_timestamp()) * 1000000)::bigint;

create or replace function toolpin.expiry(clock bigint, ttl bigint) returns bigint language sql immutable
return case when ttl = 0 then 0 else clock + ttl end;

create or replace function toolpin.live(expires bigint, clock bigint) returns boolean language sql immutable
return expires = 0 or expires > clock;

-- Says why this is not the store that the client knows, or 'ok'.
-- Only this client advances its witness, so no other client's commits can hide a loss.
create or replace function toolpin.fence(mark bigint, witness bytea, acknowledged bigint, clock bigint) returns text
language plpgsql stable as $$
declare
  marked bigint; reached bigint; newest bigint; lost boolean;
begin
  if mark = 0 then return 'ok'; end if;
  if pg_is_in_recovery() then return 'standby'; end if;
  select max(version) filter (where id = 'estore/mark'), max(version) filter (where id = witness),
         max(version) filter (where id = 'version'), bool_or(id = 'lost')
    into marked, reached, newest, lost
    from toolpin.records where id = any (array['estore/mark', witness, 'version', 'lost']);
  -- The witness of a replica that was stopped for long has expired, and the newest version is all that is left to go by.
  if reached is null and acknowledged / 1000 < clock - 30 * 86400000::bigint then reached := newest; end if;
  return case
    when marked is null then 'wiped'
    when lost then 'wentback'
    when marked > mark then 'anew'
    when marked < mark or coalesce(reached, 0) < acknowledged then 'wentback'
    else 'ok' end;
end $$;

-- One page of the records whose ids are from first to before past. A session keeps its plans,
-- and the settings keep one that was made for an empty table from reading all of a full one.
-- lock_timeout keeps sessions whose clients have left from piling up behind a lock on the table.
create or replace function toolpin.read(
  mark bigint, witness bytea, acknowledged bigint, first bytea, past bytea,
  out status text, out clock bigint, out more boolean,
  out names bytea[], out versions bigint[], out expiries bigint[], out counts bigint[], out contents bytea[])
language plpgsql stable
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off set lock_timeout = '5s' as $$
declare
  r record; n int := 0; bytes bigint := 0;
begin
  clock := toolpin.micros() / 1000;
  status := toolpin.fence(mark, witness, acknowledged, clock);
  more := false;
  if status <> 'ok' then return; end if;
  for r in select * from toolpin.records where id >= first and id < past and toolpin.live(expires, clock) order by id limit 501 loop
    more := n = 500 or bytes > 2097152;
    exit when more;
    n := n + 1;
    names[n] := coalesce(r.long_name, r.id);
    versions[n] := r.version;
    expiries[n] := r.expires;
    counts[n] := r.count;
    contents[n] := r.value;
    bytes := bytes + coalesce(length(r.value), 0);
  end loop;
end $$;

-- Takes the lock of durable commits, and makes this transaction wait for the disk and the standbys,
-- whatever its session says. The client must hear of it if that wait is cut short.
create or replace function toolpin.take_turn() returns void language plpgsql as $$
begin
  if current_setting('synchronous_commit') in ('off', 'local') then set local synchronous_commit = on; end if;
  set local client_min_messages = warning;
  perform pg_advisory_xact_lock(32773621649795438);
end $$;

-- Applies several commits in order, each wholly or not at all.
--
-- ids and long_names list the records that they touch. The arrays from targets on have an element
-- for each step, which is a write or an add; commit t ends with step ends[t]. A write has a NULL
-- content to delete, and expects version -1 if any will do.
--
-- stops[t] is the step that refused commit t, or 0, and seen[t] the count that this step found.
-- newest is the version that the witness has reached, or 0 if it is unchanged.
create or replace function toolpin.apply(
  mark bigint, witness bytea, acknowledged bigint, deadline bigint, durable boolean,
  ids bytea[], long_names bytea[], ends int[],
  targets int[], ttls bigint[], expected bigint[], contents bytea[], floors bigint[], deltas bigint[], ceilings bigint[],
  out status text, out clock bigint, out newest bigint, out stops int[], out seen bigint[])
language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set plan_cache_mode = force_generic_plan set jit = off set lock_timeout = '5s' as $$
declare
  micros bigint; added int; first int := 1; r int; total numeric; is_entry boolean;
  -- By record: what it holds so far, and the last step that changed it.
  versions bigint[]; counts bigint[]; trial bigint[]; changers int[] := array_fill(0, array[cardinality(ids)]);
begin
  newest := 0;
  clock := toolpin.micros() / 1000;
  -- At any other level, what is read after a lock could be from before it.
  if current_setting('transaction_isolation') <> 'read committed' then status := 'isolation'; return; end if;
  if deadline <> 0 then perform set_config('lock_timeout', least(greatest(deadline - clock, 1), 3600000)::text, true); end if;
  if durable then perform toolpin.take_turn(); else set local synchronous_commit = off; end if;
  -- This locks the m counters. One that is missing gets a row that has expired.
  insert into toolpin.records as held (id, expires)
    select id, 1 from unnest(ids) id where id >= 'm' order by id
    on conflict (id) do update set count = held.count where false;
  get diagnostics added = row_count;

  micros := toolpin.micros();
  clock := micros / 1000;
  status := toolpin.fence(mark, witness, acknowledged, clock);
  -- The flag stops every replica, also those that start later and remember nothing.
  if status = 'wentback' then insert into toolpin.records (id) values ('lost') on conflict do nothing; end if;
  -- A server that thaws must not run what its client has already given up on.
  if status = 'ok' and deadline <> 0 and clock > deadline then status := 'late'; end if;
  if status <> 'ok' then return; end if;

  select array_agg(coalesce(held.version, 0) order by place), array_agg(coalesce(held.count, 0) order by place)
    into versions, counts
    from unnest(ids) with ordinality wanted (id, place)
    left join lateral (select version, count from toolpin.records where id = wanted.id and toolpin.live(expires, clock) limit 1) held on true;
  if durable then newest := coalesce((select version from toolpin.records where id = 'version'), 0); end if;

  for t in 1 .. cardinality(ends) loop
    stops[t] := 0;
    seen[t] := 0;
    trial := counts;
    for s in first .. ends[t] loop
      r := targets[s];
      is_entry := get_byte(ids[r], 0) = ascii('e');
      total := greatest(trial[r], floors[s])::numeric + deltas[s];
      if (case when is_entry then expected[s] not in (-1, versions[r]) else total > ceilings[s] end) then
        stops[t] := s;
        seen[t] := trial[r];
        exit;
      end if;
      trial[r] := greatest(total, 0);
    end loop;
    -- An empty commit takes no version. It vouches for the newest one, so that losing it alone is no loss.
    if stops[t] = 0 and first <= ends[t] then
      -- Versions follow the clock, so that one lost in a failover is not given out again.
      newest := greatest(newest + 1, micros);
      for s in first .. ends[t] loop
        r := targets[s];
        changers[r] := s;
        counts[r] := case when ttls[s] < 0 then 0 else trial[r] end;
        versions[r] := case when ttls[s] < 0 or contents[s] is null then 0 else newest end;
      end loop;
    end if;
    first := ends[t] + 1;
  end loop;

  for r in 1 .. cardinality(ids) loop
    continue when changers[r] = 0;
    if (case when get_byte(ids[r], 0) = ascii('e') then versions[r] = 0 else ids[r] >= 'm' and counts[r] = 0 and ttls[changers[r]] = 0 end) then
      delete from toolpin.records where id = ids[r];
    else
      insert into toolpin.records (id, long_name, version, expires, count, value)
        values (ids[r], long_names[r], greatest(versions[r], 1), toolpin.expiry(clock, ttls[changers[r]]), counts[r], contents[changers[r]])
        on conflict (id) do update set version = excluded.version, expires = excluded.expires, count = excluded.count, value = excluded.value;
    end if;
  end loop;

  if durable and 0 = any (stops) then
    insert into toolpin.records (id, version, expires)
      select 'version', newest, 0 union all select witness, newest, clock + 30 * 86400000::bigint where mark <> 0
      on conflict (id) do update set version = excluded.version, expires = excluded.expires;
  else
    newest := 0;
  end if;
  -- Whatever can add rows removes more that have expired. It comes last and waits for no row, so it cannot deadlock.
  if durable or added > 0 then
    delete from toolpin.records where id = any (array(
      select id from toolpin.records where due < clock / 10000 order by due limit 500 + cardinality(ids) for update skip locked));
  end if;
end $$;

-- Replaces all but the m counters by the rows of the transaction's table toolpin_import.
create or replace function toolpin.swap(overwrite boolean) returns text language plpgsql as $$
declare
  newest bigint;
begin
  perform toolpin.take_turn();
  if not overwrite and exists (
    select from toolpin.records
    where id < 'f' and not (id >= 'estore/' and id < 'estore0') and toolpin.live(expires, toolpin.micros() / 1000)
  ) then return 'notempty'; end if;
  newest := greatest((select version + 1 from toolpin.records where id = 'version'), toolpin.micros());
  delete from toolpin.records where id < 'm' or id >= 'n';
  insert into toolpin.records (id, long_name, version, expires, count, value)
    select id, long_name, newest, expires, count, value from pg_temp.toolpin_import;
  insert into toolpin.records (id, version) values ('version', newest);
  return 'ok';
end $$;

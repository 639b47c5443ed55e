--
-- PostgreSQL database dump
--


-- Dumped from database version 15.18 (Debian 15.18-0+deb12u1)
-- Dumped by pg_dump version 15.18 (Debian 15.18-0+deb12u1)

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

--
-- Name: toolpin; Type: SCHEMA; Schema: -; Owner: -
--

CREATE SCHEMA toolpin;


--
-- Name: apply(bigint, bytea, bigint, bigint, boolean, bytea[], bytea[], integer[], integer[], bigint[], bigint[], bytea[], bigint[], bigint[], bigint[]); Type: FUNCTION; Schema: toolpin; Owner: -
--

CREATE FUNCTION toolpin.apply(mark bigint, witness bytea, acknowledged bigint, deadline bigint, durable boolean, ids bytea[], long_names bytea[], ends integer[], targets integer[], ttls bigint[], expected bigint[], contents bytea[], floors bigint[], deltas bigint[], ceilings bigint[], OUT status text, OUT clock bigint, OUT newest bigint, OUT stops integer[], OUT seen bigint[]) RETURNS record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET lock_timeout TO '5s'
    AS $$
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


--
-- Name: expiry(bigint, bigint); Type: FUNCTION; Schema: toolpin; Owner: -
--

CREATE FUNCTION toolpin.expiry(clock bigint, ttl bigint) RETURNS bigint
    LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN (ttl = 0) THEN (0)::bigint ELSE (clock + ttl) END;


--
-- Name: fence(bigint, bytea, bigint, bigint); Type: FUNCTION; Schema: toolpin; Owner: -
--

CREATE FUNCTION toolpin.fence(mark bigint, witness bytea, acknowledged bigint, clock bigint) RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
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


--
-- Name: live(bigint, bigint); Type: FUNCTION; Schema: toolpin; Owner: -
--

CREATE FUNCTION toolpin.live(expires bigint, clock bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE
    RETURN ((expires = 0) OR (expires > clock));


--
-- Name: micros(); Type: FUNCTION; Schema: toolpin; Owner: -
--

CREATE FUNCTION toolpin.micros() RETURNS bigint
    LANGUAGE sql
    RETURN ((EXTRACT(epoch FROM clock_timestamp()) * (1000000)::numeric))::bigint;


--
-- Name: read(bigint, bytea, bigint, bytea, bytea); Type: FUNCTION; Schema: toolpin; Owner: -
--

CREATE FUNCTION toolpin.read(mark bigint, witness bytea, acknowledged bigint, first bytea, past bytea, OUT status text, OUT clock bigint, OUT more boolean, OUT names bytea[], OUT versions bigint[], OUT expiries bigint[], OUT counts bigint[], OUT contents bytea[]) RETURNS record
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET jit TO 'off'
    SET lock_timeout TO '5s'
    AS $$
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


--
-- Name: swap(boolean); Type: FUNCTION; Schema: toolpin; Owner: -
--

CREATE FUNCTION toolpin.swap(overwrite boolean) RETURNS text
    LANGUAGE plpgsql
    AS $$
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


--
-- Name: take_turn(); Type: FUNCTION; Schema: toolpin; Owner: -
--

CREATE FUNCTION toolpin.take_turn() RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
  if current_setting('synchronous_commit') in ('off', 'local') then set local synchronous_commit = on; end if;
  set local client_min_messages = warning;
  perform pg_advisory_xact_lock(32773621649795438);
end $$;


SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: records; Type: TABLE; Schema: toolpin; Owner: -
--

CREATE TABLE toolpin.records (
    id bytea NOT NULL,
    long_name bytea,
    version bigint DEFAULT 0 NOT NULL,
    expires bigint DEFAULT 0 NOT NULL,
    due bigint GENERATED ALWAYS AS ((NULLIF(expires, 0) / 10000)) STORED,
    count bigint DEFAULT 0 NOT NULL,
    value bytea
)
WITH (fillfactor='80', autovacuum_vacuum_scale_factor='0.02');


--
-- Data for Name: records; Type: TABLE DATA; Schema: toolpin; Owner: -
--

COPY toolpin.records (id, long_name, version, expires, count, value) FROM stdin;
\\x6371756f7461	\N	1798887418599948	7258118400000	1800000000123456789	\N
\\x6563616c6c2f756e74696c2d32323030	\N	1798887418599948	7258118400000	0	\\x6f70656e
\\x656f646420220aff	\N	1798887418599948	0	0	\\x00ff
\\x6570696e2f63726d2f746f6f6c2f61	\N	1798887418599948	0	0	\\x7b226e616d65223a2261227d
\\x6573746f72652f6b657972696e67	\N	1798887418599948	0	0	\\x5b226669727374225d
\\x6573746f72652f726573746f7265	\N	1798887418599948	0	0	\\x7b22636f6e6669726d6564223a66616c73657d
\\x6573746f72652f7265766973696f6e	\N	1798887418599948	0	0	\\x7b2265706f6368223a2232525a334d4245453657484c44594552324f455835585a53484e222c226368616e6765223a2232525a334d4245453657484c44594552324f455835585a53484e227d
\\x6573746f72652f6d61726b	\N	1798887418599948	0	0	\\x7b22666f726d6174223a2231222c2265706f6368223a2232525a334d4245453657484c44594552324f455835585a53484e222c22696d706f72746564223a747275652c2263726561746564223a22323032372d30312d30325431303a35363a35382e3535363834393139315a227d
\\x76657273696f6e	\N	1798887418599948	0	0	\N
\.


--
-- Name: records records_pkey; Type: CONSTRAINT; Schema: toolpin; Owner: -
--

ALTER TABLE ONLY toolpin.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (id);


--
-- Name: records_due_idx; Type: INDEX; Schema: toolpin; Owner: -
--

CREATE INDEX records_due_idx ON toolpin.records USING btree (due) WHERE (due IS NOT NULL);


--
-- PostgreSQL database dump complete
--



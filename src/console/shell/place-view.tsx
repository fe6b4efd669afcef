import { useState } from 'preact/hooks';
import { Client } from '../../client/client.js';
import type { ServerAddress } from '../../client/transport.js';
import { type Address, hrefOf, respelled } from '../data/address.js';
import { type Here, HereContext, useHere } from '../data/here.js';
import { may } from '../data/overview.js';
import { useMirror } from '../data/use-mirror.js';
import { plural } from '../words.js';
import { useArrival } from './arrival.js';
import { Failure } from './loaded.js';
import { Empty, Loading } from './placeholders.js';
import { type View, tabsOf, viewOf } from './views.js';

type Props = Pick<Here, 'place' | 'overview' | 'refresh' | 'isCutOff' | 'address'> & { server: ServerAddress };

export function PlaceView({ server, ...props }: Props) {
  const { place, overview, refresh, isCutOff } = props;
  const { graph, branch, status } = place;
  const [client] = useState(() => new Client({ ...server, graph }));
  const { head, snapshot, error } = useMirror(client, place, refresh);
  const view = viewOf(props.address.view, overview, place);
  const address = respelled({ ...props.address, view: view.name }, snapshot?.types.map(({ name }) => name) ?? []);
  const epoch = JSON.stringify([overview.erasureMark, place.key]);
  const linkTo = (to: Address) => hrefOf({ ...to, graph, branch });
  const isOverview = view.name === 'overview';
  const body = useArrival(`${view.label} · ${graph} / ${branch}`, address);
  return (
    <HereContext.Provider value={{ ...props, address, epoch, client, nowMs: overview.nowMs, linkTo, head, snapshot }}>
      <nav class="tabs" aria-label="Views">
        {tabsOf(overview, place).map(({ name, label }) => (
          <a key={name} href={linkTo({ view: name })} aria-current={name === view.name ? 'page' : undefined}>
            {label}
          </a>
        ))}
      </nav>
      {!isOverview && status?.ok === false && (
        <p class="notice tone-bad">
          <strong>Needs attention.</strong>{' '}
          <a href={linkTo({ view: 'overview' })}>See {plural(status.problems.length, 'problem')}</a>
        </p>
      )}
      {error && !isCutOff && !snapshot && <Failure error={error} />}
      <div class="view" ref={body} tabIndex={-1}>
        {!isOverview && (
          <h1 class="offscreen">
            {view.label} of {graph} / {branch}
          </h1>
        )}
        <ViewBody view={view} />
      </div>
    </HereContext.Provider>
  );
}

function ViewBody({ view: { Body, needs } }: { view: View }) {
  const { overview, place, head, snapshot } = useHere();
  if (needs && !may(overview, needs))
    return <Empty title="This token may not see this view">It is not allowed “{needs}”.</Empty>;
  if (needs === 'read' && !place.isReadable)
    return (
      <Empty title="This target has no branch">
        It has never been synced, or its branch was deleted. A sync makes one.
      </Empty>
    );
  return needs === 'read' && (head === undefined || !snapshot) ? <Loading /> : <Body />;
}

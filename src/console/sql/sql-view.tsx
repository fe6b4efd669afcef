import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { useHere } from '../data/here.js';
import { search } from '../data/search.js';
import { type Type, graphOf } from '../graph/graph.js';
import { Columns } from '../graph/type-details.js';
import { Card } from '../shell/card.js';
import { SearchBox, VERBATIM } from '../shell/fields.js';
import { useSome } from '../shell/more.js';
import { Name } from '../shell/name.js';
import { Answer } from './answer.js';
import { browseSql } from './statements.js';

const TABLES_AT_FIRST = 15;

export function SqlView() {
  const { address, snapshot, linkTo } = useHere();
  const { sql } = address;
  const { nodes } = graphOf(snapshot);
  const [draft, setDraft] = useState(sql ?? '');
  const [runs, setRuns] = useState(0);
  const editor = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => setDraft(sql ?? ''), [sql]);
  const run = (event: Event) => {
    event.preventDefault();
    if (draft === sql) setRuns(runs + 1);
    else if (draft.trim()) location.hash = linkTo({ view: address.view, sql: draft });
  };
  return (
    <div class={nodes.length > 0 ? 'split is-reversed' : 'column'}>
      <div class="column">
        <Card title="SQL" aside="DuckDB's SQL on the mirror. It wakes nothing">
          <form class="stack" onSubmit={run}>
            <textarea
              ref={editor}
              aria-label="Statement"
              rows={6}
              value={draft}
              placeholder={nodes[0] ? browseSql(nodes[0].name) : 'SHOW TABLES'}
              onInput={(event) => setDraft(event.currentTarget.value)}
              onKeyDown={(event) => event.key === 'Enter' && (event.ctrlKey || event.metaKey) && run(event)}
              {...VERBATIM}
            />
            <p class="run">
              <button type="submit" class="primary">
                Run
              </button>
              <span class="muted small">or Ctrl + Enter</span>
            </p>
          </form>
        </Card>
        {sql !== undefined && <Answer key={`${runs} ${sql}`} sql={sql} onStop={() => editor.current?.focus()} />}
      </div>
      {nodes.length > 0 && <Tables tables={nodes} />}
    </div>
  );
}

function Tables({ tables }: { tables: Type[] }) {
  const { linkTo } = useHere();
  const [text, setText] = useState('');
  const [shown, more] = useSome(
    search(tables, text, ({ name }) => name),
    TABLES_AT_FIRST,
    'tables',
  );
  return (
    <Card title="Tables">
      <div class="stack">
        <SearchBox text={text} onText={setText} />
        <div class="listing">
          {shown.map((type) => (
            <details key={type.name}>
              <summary>
                <Name of={type.name} />
              </summary>
              <Columns type={type} typeOf="export_type" />
              <a class="small" href={linkTo({ view: 'sql', sql: browseSql(type.name) })}>
                Show its first rows
              </a>
            </details>
          ))}
        </div>
        {more}
      </div>
    </Card>
  );
}

import { useState } from 'preact/hooks';
import type { QueryAnswer } from '../../model/query.js';
import { Value } from '../changes/value.js';
import { useHere } from '../data/here.js';
import { usePages } from '../data/use-pages.js';
import { Card } from '../shell/card.js';
import { Caveats, Loaded } from '../shell/loaded.js';
import { useSome } from '../shell/more.js';
import { plural } from '../words.js';

const ROWS_AT_FIRST = 100;
const NUMERIC = /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(.*\))$/;

export function Answer({ sql, onStop }: { sql: string; onStop: () => void }) {
  const [isStopped, setStopped] = useState(false);
  const stop = () => {
    setStopped(true);
    onStop();
  };
  return isStopped ? <p class="notice">The query was stopped.</p> : <Running sql={sql} onStop={stop} />;
}

/** The query stops when this goes, since that closes its connection. */
function Running({ sql, onStop }: { sql: string; onStop: () => void }) {
  const { client, place } = useHere();
  const loaded = usePages((request, options) => client.query(request, options), { branch: place.branch, sql });
  const [answer] = loaded.pages;
  const stop = loaded.isLoading && (
    <button type="button" class="quiet" onClick={onStop}>
      Stop
    </button>
  );
  return (
    <Card title="Answer" aside={<span role="status">{answer ? plural(answer.rows.length, 'row') : stop}</span>}>
      <Loaded of={loaded}>{(first) => <Rows answer={first} />}</Loaded>
    </Card>
  );
}

function Rows({ answer }: { answer: QueryAnswer }) {
  const { columns, truncated } = answer;
  const [rows, more] = useSome(answer.rows, ROWS_AT_FIRST, 'answer');
  const classes = columns.map(({ type }) => (NUMERIC.test(type) ? 'is-number' : undefined));
  return (
    <>
      <Caveats of={answer} />
      {truncated && (
        <p class="notice small tone-awake">
          There are more rows than these. Narrow the statement, or go on with <code>OFFSET</code>.
        </p>
      )}
      <div class="answer" tabIndex={0} role="group" aria-label="Rows of the answer">
        <table>
          <thead>
            <tr>
              {columns.map(({ name, type }, column) => (
                <th key={column} scope="col" class={classes[column]}>
                  <bdi>{name}</bdi> <span>{type}</span>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((row, index) => (
              <tr key={index}>
                {row.map((value, column) => (
                  <td key={column} class={classes[column]}>
                    <Value of={value} />
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {more}
    </>
  );
}

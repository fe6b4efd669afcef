import type { CreditsReport } from '../../model/credits.js';
import { useHere } from '../data/here.js';
import { Card } from '../shell/card.js';
import { useSome } from '../shell/more.js';
import { Name, Names } from '../shell/name.js';
import { credits, line, moment, number, plural, reasonText } from '../words.js';

const TABLES_AT_FIRST = 12;
const RESUMES_AT_FIRST = 8;

/** A period's credits by table, and who caused each resume. */
export function Breakdown({ report, period }: { report: CreditsReport; period: string }) {
  const [tables, moreTables] = useSome(report.tables, TABLES_AT_FIRST, 'spenders');
  const [resumes, moreResumes] = useSome(report.resumes.toReversed(), RESUMES_AT_FIRST, 'resumes');
  const most = tables[0]?.credits ?? 0;
  return (
    <div class="panels">
      <Card title="By table" aside={period}>
        <table class="grid shares">
          <thead>
            <tr>
              <th scope="col">Table</th>
              <th scope="col">Wakes</th>
              <th scope="col">Credits</th>
            </tr>
          </thead>
          <tbody>
            {tables.map((table) => (
              <tr key={table.type}>
                <th scope="row">
                  <Name of={table.type} />
                  <i style={{ width: `${most && (table.credits / most) * 100}%` }} />
                </th>
                <td>{number(table.wakes)}</td>
                <td>{credits(table.credits)}</td>
              </tr>
            ))}
          </tbody>
        </table>
        {moreTables}
      </Card>
      <Card title="Resumes" aside={period}>
        {resumes.length === 0 && <p class="muted">The warehouse was not seen to resume.</p>}
        <ol class="listing">
          {resumes.map((resume) => (
            <Resume key={resume.at + resume.by} resume={resume} />
          ))}
        </ol>
        {moreResumes}
      </Card>
    </div>
  );
}

function Resume({
  resume: { at, by, tables = [], joined = [], reasons = [], credits: cost, changes },
}: {
  resume: CreditsReport['resumes'][number];
}) {
  const { nowMs } = useHere();
  const found = typeof changes === 'number' && (changes === 0 ? 'found nothing' : `${plural(changes, 'row')} changed`);
  return (
    <li class="entry">
      <span class={`legend ${by === 'tiptoe' ? 'kind-wake' : ''}`}>
        <time dateTime={at}>{moment(Date.parse(at), nowMs)}</time>{' '}
        <strong>{by === 'tiptoe' ? by : 'Someone else'}</strong>
      </span>
      <span class="muted small">{cost !== undefined && `${credits(cost)} credits`}</span>
      {by === 'tiptoe' && (
        <p class="small">
          {tables.length > 0 ? <Names of={tables} /> : 'Asking for change tokens'}{' '}
          <span class="muted">{line(...reasons.map(reasonText), found)}</span>
        </p>
      )}
      {joined.length > 0 && (
        <p class="muted small">
          Also read while it was awake: <Names of={joined} />
        </p>
      )}
    </li>
  );
}

import type { TargetStatus } from '../../model/status.js';
import { useKept } from '../data/entry.js';
import { search } from '../data/search.js';
import { Card } from '../shell/card.js';
import { SearchBox } from '../shell/fields.js';
import { Empty } from '../shell/placeholders.js';
import { groupsOf } from './groups.js';
import { TableGroup } from './table-group.js';

const SEARCHABLE_FROM = 15;

export function Tables({ status }: { status: TargetStatus }) {
  const [text, setText] = useKept('search', '');
  const found = search(status.tables, text, ({ type }) => type);
  const searchBox = (text || status.tables.length >= SEARCHABLE_FROM) && <SearchBox text={text} onText={setText} />;
  return (
    <Card title="Tables" aside={searchBox}>
      {status.tables.length === 0 ? (
        <Empty title="No tables yet">A sync lists those that tiptoe.yaml selects.</Empty>
      ) : found.length === 0 ? (
        <Empty title="No table has that name">Try a shorter part of it.</Empty>
      ) : (
        <table class="grid tables">
          <thead>
            <tr>
              <th scope="col">Table</th>
              <th scope="col">Rows</th>
              <th scope="col">Changed</th>
              <th scope="col">Last current</th>
            </tr>
          </thead>
          {groupsOf(found, status).map((group) => (
            <TableGroup key={group.label} group={group} />
          ))}
        </table>
      )}
    </Card>
  );
}

import { ROWS, amount, check, medians, ratio } from '../measure.js';

/** Changes a loaded table of 1M rows, all over it, and syncs with no cursor column. */
export async function changeFigures(source, project, exec, firstLoadMs) {
  async function syncAfter(sql, updated, deleted) {
    await exec(sql);
    const { tables, ms, peakMb } = await project.sync();
    const [table] = tables;
    check(
      table.inserted === 0 && table.updated === updated && table.deleted === deleted,
      `the wrong changes: ${JSON.stringify(table)}`,
    );
    return { ms, peakMb, rowsRead: table.rows_read };
  }
  const many = await medians((i) =>
    syncAfter(
      `UPDATE orders SET amount = amount + 1 WHERE id % 1000 = ${i}; DELETE FROM orders WHERE id % 10000 = ${500 + i}`,
      1000,
      100,
    ),
  );
  const one = await medians((i) => syncAfter(`UPDATE orders SET status = 'lost' WHERE id = ${123_456 + i}`, 1, 0));
  return [
    ratio(`1,000 updates and 100 deletes in 1M rows, ${source}`, many.ms, 'first load', firstLoadMs, 0.5, many.peakMb),
    amount('… rows read for them', many.rowsRead, ROWS / 10, 'rows'),
    amount('… rows read for 1 change', one.rowsRead, 200, 'rows'),
  ];
}

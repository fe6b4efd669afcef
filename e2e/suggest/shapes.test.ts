import { beforeEach, expect, test } from 'vitest';
import { sharedMirrors } from '../support/mirror.js';
import { warmSources } from '../support/warm-sources.js';
import { expectedOf, foundIn, tablesSql } from './support.js';

beforeEach(warmSources);

const openMirror = sharedMirrors();

// biome-ignore format: tables
const SCHEMAS = {
  'a shop in three layers': {
    raw_customers: [9, `i id, 'n' || i AS name`, 'id'],
    raw_orders: [20, `i id, pick(i, 1, 9) user_id, pick(i, 2, 3) store_number, money(i) total`, 'id', 'user_id > raw_customers'],
    raw_products: [4, `'P-' || i sku, 'n' || i AS name, i * 100 price`, 'sku'],
    raw_supplies: [24, `'S' || i % 6 id, money(i) AS cost, 'P-' || (i - 1) // 6 + 1 sku`, 'id sku', 'sku > raw_products'],
    stg_shop__customers: [9, `i customer_id, i || '@example.com' email`, 'customer_id'],
    stg_shop__orders: [20, `i order_id, pick(i, 1, 9) customer_id`, 'order_id', 'customer_id > stg_shop__customers'],
    dim_customers: [9, `i || '@example.com' email, i customer_id, pick(i, 1, 4) orders, nullif(i // 2, 0) referred_by`, 'customer_id', 'referred_by > dim_customers'],
    fct_orders: [20, `money(i) amount, i order_id, pick(i, 1, 9) customer_id, pick(i, 3, 9) ship_to_customer_id, pick(i, 4, 3) customer_order_number, pick(i, 5, 4) warehouse_id, pick(i, 6, 5) quantity`,
      'order_id', 'customer_id > dim_customers', 'ship_to_customer_id > dim_customers'],
    order_lines: [5, `i order_id, 1 line_number, money(i) price`, 'order_id line_number', 'order_id > fct_orders'],
    line_refunds: [3, `i refund_id, i order_id, 1 line_number`, 'refund_id', 'order_id > fct_orders', 'order_id line_number > order_lines'],
    customer_ltv: [9, `i customer_id, money(i) ltv`, 'customer_id', 'customer_id > dim_customers'],
  },
  'initials before every column, in upper case': {
    NATION: [5, `i N_NATIONKEY, 'n' || i N_NAME`, 'N_NATIONKEY'],
    CUSTOMER: [30, `i C_CUSTKEY, pick(i, 1, 5) C_NATIONKEY, money(i) C_ACCTBAL`, 'C_CUSTKEY', 'C_NATIONKEY > NATION'],
    SUPPLIER: [4, `i S_SUPPKEY, i S_NATIONKEY`, 'S_SUPPKEY', 'S_NATIONKEY > NATION'],
    PART: [10, `i P_PARTKEY, pick(i, 1, 5) P_SIZE`, 'P_PARTKEY'],
    PARTSUPP: [40, `i % 10 + 1 PS_PARTKEY, (i - 1) // 10 + 1 PS_SUPPKEY, i PS_AVAILQTY`, 'PS_PARTKEY PS_SUPPKEY', 'PS_PARTKEY > PART', 'PS_SUPPKEY > SUPPLIER'],
    ORDERS: [2000, `i O_ORDERKEY, pick(i, 1, 30) O_CUSTKEY, money(i) O_TOTALPRICE`, 'O_ORDERKEY', 'O_CUSTKEY > CUSTOMER'],
    LINEITEM: [6000, `i % 2000 + 1 L_ORDERKEY, pick(i, 1, 10) L_PARTKEY, pick(i, 2, 4) L_SUPPKEY, (i - 1) // 2000 + 1 L_LINENUMBER, money(i) L_EXTENDEDPRICE`,
      'L_ORDERKEY L_LINENUMBER', 'L_ORDERKEY > ORDERS', 'L_PARTKEY > PART', 'L_SUPPKEY > SUPPLIER', 'L_PARTKEY L_SUPPKEY > PARTSUPP'],
  },
  'run-together and camel-case names, with surrogate keys': {
    address: [8, `i addressid, uuid() rowguid`, 'addressid'],
    person: [8, `i + 100 businessentityid, 'n' || i firstname, uuid() rowguid`, 'businessentityid'],
    salesorderheader: [12, `i salesorderid, pick(i, 1, 8) shiptoaddressid, pick(i, 2, 8) + 100 personid, money(i) totalpaid`, 'salesorderid', 'shiptoaddressid > address', 'personid > person'],
    salesorderdetail: [30, `pick(i, 1, 12) salesorderid, i salesorderdetailid, pick(i, 2, 8) orderqty`, 'salesorderdetailid', 'salesorderid > salesorderheader'],
    DimProduct: [6, `7 - i ProductID, i ProductKey`, 'ProductKey'],
    DimDate: [30, `20250100 + i DateKey, nth_day(i) FullDate`, 'DateKey'],
    DimEmployee: [6, `i EmployeeKey, cast(nullif(i // 2, 0) as double) ParentEmployeeKey`, 'EmployeeKey', 'ParentEmployeeKey > DimEmployee'],
    FactSales: [40, `md5(i::text) SalesSK, pick(i, 1, 6) ProductKey, 7 - pick(i, 1, 6) ProductID, 20250100 + pick(i, 2, 30) OrderDateKey`, 'SalesSK', 'ProductKey > DimProduct', 'OrderDateKey > DimDate'],
  },
  'people in roles, and codes': {
    employee: [8, `i employee_id, nullif(i // 3, 0) reports_to`, 'employee_id', 'reports_to > employee'],
    customer: [20, `i customer_id, pick(i, 1, 3) support_rep_id, 'C' || pick(i, 2, 3) country_code, 'Z' || i postal_code`, 'customer_id', 'support_rep_id > employee', 'country_code > countries'],
    countries: [3, `'C' || i code, 'n' || i AS name`, 'code'],
    users: [6, `md5('u' || i) id, i + 50 external_id`, 'id'],
    tickets: [10, `i id, md5('u' || pick(i, 1, 6)) assignee_id, md5('u' || pick(i, 2, 6)) watcher, pick(i, 3, 3) priority, nullif(i // 4, 0) parent_id, pick(i, 4, 20) + 15 customer_id`,
      'id', 'assignee_id > users', 'watcher > users', 'parent_id > tickets'],
    tags: [5, `i id, 't' || i AS name`, 'id'],
    ticket_tags: [5, `i ticket_id, i tag_id`, 'ticket_id tag_id', 'ticket_id > tickets', 'tag_id > tags'],
    subscribers: [5, `'n' || i AS name, i || '@example.com' email`, 'email'],
  },
  'grains, calendars and versions': {
    stores: [3, `i location_id, 'n' || i AS name`, 'location_id'],
    time_spine: [20, `nth_day(i) date_day`, 'date_day'],
    daily_revenue: [6, `nth_day(i) ordered_on, i orders, money(i) revenue`, 'ordered_on'],
    daily_sales: [4, `nth_day(i) sale_date, pick(i, 1, 3) location_id, 'n' || pick(i, 1, 3) location_name, money(i) revenue`, 'sale_date location_id', 'sale_date > dim_date', 'location_id > stores'],
    revenue_by_country: [4, `'c' || i country, money(i) revenue`, 'country'],
    kpis: [18, `2024 + i // 13 AS year, (i - 1) % 12 + 1 AS month, money(i) revenue`, 'year month'],
    pricing: [4, `'f' || i % 2 flag, 's' || i // 3 status, i sum_qty`, 'flag status'],
    exchange_rates: [6, `nth_day(i // 2) AS date, 'c' || i % 2 currency, money(i) rate`, 'date currency'],
    readings: [6000, `i // 3001 sensor_id, timestamp '2025-01-01' + interval (i % 3001) minute measured_at, money(i) celsius`, 'sensor_id measured_at'],
    plans_snapshot: [3, `i plan_id, md5(i::text) dbt_scd_id, moment(1) dbt_valid_from`, 'dbt_scd_id'],
    price_history: [3, `i product_id, money(i) price, nth_day(i) valid_from`, 'product_id valid_from'],
    dim_account: [3, `i account_id, i + 10 account_sk, nth_day(1) valid_from, true is_current`, 'account_sk'],
    dim_date: [20, `2025 AS year, nth_day(i) full_date, i % 7 day_of_week`, 'full_date'],
    status_counts: [3, `'s' || i status, i * 2 AS number`, 'status'],
    lap_times: [60, `i % 3 race_id, i // 3 % 4 driver_id, (i - 1) // 12 lap, i * 7 AS milliseconds`, 'race_id driver_id lap'],
    part_supplier_xref: [6, `md5(i::text) part_supplier_key, i % 2 part_key, i % 3 supplier_key`, 'part_supplier_key'],
    issue_field_history: [12, `'f' || i % 3 field_id, i % 2 issue_id, moment(i // 6) updated_at`, 'field_id issue_id updated_at'],
    retention: [6, `'2025-0' || i // 4 cohort_month, i % 4 months_since, i * 5 active`, 'cohort_month months_since'],
    tax_rates: [4, `'s' || i state, i / 100 rate`, 'state'],
    currencies: [3, `'C' || i iso_code, 'n' || i currency_name`, 'iso_code'],
    coupons: [3, `i coupon_id, nth_day(i) valid_from`, 'coupon_id'],
  },
  'natural keys, and columns that only describe them': {
    league_teams: [20, `'Team ' || i team_long, 'T' || i team, 2 AS total_titles`, 'team'],
    power_index: [20, `'T' || i team, 'c' || i % 2 conference, i avg_wins`, 'team', 'team > league_teams'],
    team_matchups: [20, `'T' || i % 5 + 1 home_team, i * 2 elo, 'T' || (i - 1) // 5 + 1 away_team`, 'home_team away_team', 'home_team > league_teams', 'away_team > league_teams'],
    dim_zones: [4, `i location_id, 'z' || i AS zone`, 'location_id'],
    dim_country: [4, `'C' || i iso3, 'n' || i country_name`, 'iso3'],
    d_driver: [4, `i driver_id, 'd' || i driver_ref, 'C' || i country_iso3`, 'driver_ref', 'country_iso3 > dim_country'],
    f_result: [6, `md5(i::text) result_ref, 'd' || pick(i, 1, 4) driver_ref`, 'result_ref', 'driver_ref > d_driver'],
    d_race: [3, `i race_id`, 'race_id'],
    vendor_races: [3, `i raceid, 2025 season`, 'raceid'],
    vendor_results: [7, `i resultid, i % 3 AS position`, 'resultid'],
    customers: [300, `i customer_id`, 'customer_id'],
    top_customers: [3, `i AS rank, i * 3 customer_id`, 'customer_id', 'customer_id > customers'],
    customer_payments: [4, `i customer_id, nth_day(i) first_paid_on, money(i) total_amount`, 'customer_id', 'customer_id > customers'],
    customer_churn_month: [4, `i customer_id, nth_day(i) first_churn_month`, 'customer_id', 'customer_id > customers'],
  },
  'columns that are unique only so far': {
    products: [120, `i product_id`, 'product_id'],
    users: [5000, `i user_id`, 'user_id'],
    monthly_product_revenue: [120, `nth_day(0) AS month, i product_id, money(i) revenue`, 'month product_id', 'product_id > products'],
    product_prices: [120, `i product_id, nth_day(0) valid_from, money(i) price`, 'product_id valid_from', 'product_id > products'],
    user_calls: [100, `i user_id, moment(i) called_at`, '', 'user_id > users'],
    purchases: [9, `i user_id, i product_id, moment(i) bought_at, money(i) amount`, '', 'user_id > users', 'product_id > products'],
    tags: [4, `i user_id, i product_id, 't' || i tag`, 'user_id product_id tag', 'user_id > users', 'product_id > products'],
    product_ranks: [120, `2025 season, i product_id, i * 2 points`, 'season product_id', 'product_id > products'],
    product_stock: [120, `i product_id, nth_day(0) snapshot_date, i units`, 'product_id snapshot_date', 'product_id > products'],
    hub_loan: [3, `md5(i::text) loan_hk`, 'loan_hk'],
    sat_loan_terms: [3, `md5(i::text) loan_hk, moment(0) load_dts`, 'loan_hk load_dts', 'loan_hk > hub_loan'],
    trips: [20, `i % 2 vendor_id, moment(i) pickup_at, i pickup_place_id, i % 4 passenger_count`, ''],
    hourly_demand: [4, `timestamp '2025-01-01' + interval (i) hour pickup_ts, i % 2 vendor_id, i trip_count`, 'pickup_ts vendor_id'],
  },
  'tables with no key': {
    customers: [9, `i id`, 'id'],
    page_views: [6, `i customer_id, moment(i) viewed_at, '/' || i url, i * 3 AS seconds`, '', 'customer_id > customers'],
    expenses: [5, `nth_day(i) spent_on, 'd' || i description, money(i) amount, i * 11 cents`, ''],
    weights: [5, `i * 13 grams, moment(i) taken_at`, ''],
    invoices: [6, `least(i, 5) invoice_id, i customer_id, 'r' || i payment_ref`, '', 'customer_id > customers'],
    accounts: [4, `nullif(i, 2) id, 'n' || i AS name`, ''],
    shipments: [6000, `least(i, 5999) shipment_id, money(i) AS cost`, ''],
    users: [4, `i // 2 id`, ''],
    stories: [9, `i id, pick(i, 1, 3) user_id, pick(i, 2, 9) store_id, pick(i, 3, 9) num_customer`, 'id'],
    drafts: [9, `i id, pick(i, 2, 9) store_id`, 'id'],
    totals: [1, `7 orders`, ''],
    empty: [0, `i id`, ''],
  },
};

test.each(Object.entries(SCHEMAS))('%s', async (_, tables) => {
  const mirror = await openMirror(tablesSql(tables));
  await mirror.location.sync();
  expect(foundIn(await mirror.location.suggest())).toEqual(expectedOf(tables));
});
